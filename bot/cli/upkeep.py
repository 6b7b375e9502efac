"""Looking after the bot's data."""

from cyclopts import App


def register(app: App) -> None:
    pass
