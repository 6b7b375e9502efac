"""Serves the page of model keys."""

from aiohttp import web

from bot.operations import keys
from bot.surfaces.console.visit import Visit, button, to


async def show_keys(visit: Visit) -> web.Response:
    return await visit.page("keys", stored={key.model: key for key in await keys.list_keys(visit.access)})


async def set_key(visit: Visit) -> web.Response:
    await keys.set_key(visit.access, visit.part("model"), next(iter(visit.fields("key")), ""))
    return to("/keys")


remove_key = button(keys.remove_key, then="/keys")
