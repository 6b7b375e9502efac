import asyncio

from bot.workspace import Workspace


async def run(workspace: Workspace) -> None:
    await asyncio.Event().wait()
