"""The real bot on a sample project, in a folder that lasts as long as the demo does."""

import asyncio
import logging
import os
import shutil
import signal
import socket
import sys
import threading
import tomllib
import webbrowser
from contextlib import AsyncExitStack, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import aiohttp

from bot.app import logs
from bot.app.first_run import providers, tour
from bot.app.service import serve
from bot.core.config.load import Loaded
from bot.core.config.schema import Config
from bot.core.refusals import Invalid
from bot.core.workspace import Workspace, opened
from bot.surfaces.console.site import DEMO
from storage import credentials
from storage.chat import Json, Person
from storage.secrets import Secrets

HERE = Path(__file__).parent
YOU = Person("console", "you", "You")
SUGGESTION = "Prepare the next release of Tally"


async def run(base_url: str | None, model: str | None, port: int, *, scripted: bool, browser: bool) -> None:
    stop = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    async with AsyncExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory(prefix="threadwork-demo-")))
        project = shutil.copytree(HERE / "sample", folder / "tally")
        if real := None if scripted else await real_model(base_url, model):
            settings = real
        else:
            url = await stack.enter_async_context(tour.serving(lambda: tour.has_a_correction(workspace)))
            settings = {"provider": "openai", "model": "scripted", "base_url": url}
            settings["prices"] = {"input": 0, "output": 0}
        config = _config(settings, _free(port), scripted=not real)
        loaded = Loaded(config, project, Secrets([settings.get("api_key", "")]))
        logs.set_up([loaded.secrets])
        logging.getLogger("bot").setLevel(logging.WARNING)
        workspace = await stack.enter_async_context(opened(loaded))
        bot = asyncio.create_task(serve(loaded, stop))
        while not (bot.done() or await _healthy(config.server.address)):
            await asyncio.wait([bot], timeout=0.05)
        if not bot.done():
            link = await _new_link(workspace)
            tour_only = "No model is in use: this is a scripted tour."
            print(f"The model is {settings['model']}." if real else tour_only)
            print(f"Open {link}\nThen say: {SUGGESTION}")
            print(f"Ctrl-C ends the demo and deletes {folder}.", flush=True)
            if browser:  # A browser in the terminal does not return until it is closed.
                threading.Thread(target=webbrowser.open, args=[link], daemon=True).start()
            while (await asyncio.wait([bot], timeout=0.5))[1]:
                if not await _still_works(workspace, link):
                    link = await _new_link(workspace)
                    print(f"To sign in again, open {link}", flush=True)
        await bot


async def _new_link(workspace: Workspace) -> str:
    async with workspace.store.transaction() as tx:
        return await credentials.sign_in_link(tx, workspace.config.server.address, YOU)


async def _still_works(workspace: Workspace, link: str) -> bool:
    async with workspace.store.reading() as tx:
        return bool(await credentials.holder(tx, "link", link.rpartition("/")[2]))


def _config(model: Json, port: int, *, scripted: bool) -> Config:
    tools = tomllib.loads((HERE / "demo.toml").read_text())["tools"]
    for tool in tools.values():
        tool["env"] = {"PATH": os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()])}
    about = "A scripted tour, not a model" if scripted else "Looks after Tally, a sample project"
    agent = {"description": f"{about}. Try “{SUGGESTION}”.", "tools": ["*", *tools], "cooldown_seconds": 0}
    tables: Json = {
        "server": {"listen": f"127.0.0.1:{port}", "public_url": f"http://127.0.0.1:{port}"},
        "people": {YOU.id: {"admin": True}},
        "models": {"default": model},
        "tools": tools,
        "agents": {"scripted-tour" if scripted else "helper": agent},
    }
    # The usual THREADWORK_ variables could point the demo at a real bot's data.
    return Config(_env_prefix="THREADWORK_DEMO_", **tables).model_copy(update={"workspace": DEMO})


async def real_model(base_url: str | None, model: str | None) -> Json | None:
    """A provider's key is never sent to `base_url`."""
    if base_url:
        try:
            url = providers.local_address(base_url)
        except ValueError:
            raise Invalid("--base-url needs a full address, such as http://localhost:11434/v1.") from None
        if not (model := model or await providers.first_local_model(url)):
            raise Invalid(f"{url} lists no model. Check --base-url, or name one with --model.")
        return {"provider": "openai", "base_url": url, "model": model}
    if provider := providers.with_a_key():
        key = os.environ[providers.KEYS[provider]].strip()
        if not (model := model or await providers.everyday_model(provider, key)):
            raise Invalid("The provider lists no everyday model for this key. Name one with --model.")
        return {"provider": provider, "model": model, "api_key": key}
    if model:
        raise Invalid(f"--model needs --base-url, or one of {', '.join(providers.KEYS.values())}.")
    return None


def _free(port: int) -> int:
    try:
        probe = socket.create_server(("127.0.0.1", port))
    except OSError:
        probe = socket.create_server(("127.0.0.1", 0))
    with probe:
        return int(probe.getsockname()[1])


async def _healthy(address: str) -> bool:
    with suppress(aiohttp.ClientError, TimeoutError):
        async with aiohttp.request("GET", f"{address}/healthz", timeout=aiohttp.ClientTimeout(5)) as response:
            return response.ok
    return False
