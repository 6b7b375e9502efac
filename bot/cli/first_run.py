"""Trying the bot, and setting it up."""

from cyclopts import App


def register(app: App) -> None:
    pass
