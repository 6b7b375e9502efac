"""`threadwork`, noting in ./stalls each turn of the event loop that takes over 10 ms of CPU."""

import asyncio
import time
from pathlib import Path

import bot.app.process
from bot.app.commands import main

serve = bot.app.process.serve


async def watched(loaded, *arguments):
    async def watch():
        while True:
            before = time.thread_time()
            await asyncio.sleep(0.002)
            if (took := time.thread_time() - before) > 0.01:
                with Path(loaded.folder, "stalls").open("a") as stalls:
                    print(took, file=stalls)

    watcher = asyncio.create_task(watch())
    await serve(loaded, *arguments)
    watcher.cancel()


bot.app.process.serve = watched
main()
