from aiohttp import web

from bot.workspace import Workspace


def add_to(app: web.Application, workspace: Workspace) -> None:
    pass
