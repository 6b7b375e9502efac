"""How each product is installed, configured and started."""

import json
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import tomli_w

from tests.ops import free_port
from tests.stand_ins.model import KEY, call

NOTES = "One line of the notes.\n" * 20


def write_notes(folder):
    folder.mkdir(parents=True, exist_ok=True)
    for number in range(1, 11):
        (folder / f"notes{number}.txt").write_text(NOTES)


class Threadwork:
    def __init__(self, provider):
        self.provider = provider
        self.name = "Threadwork" if provider == "openai" else "Threadwork, Anthropic"

    def set_up(self, home, stage):
        """Returns its command and its environment."""
        agent = {"description": "Helps the team", "mattermost": stage.chat.account("helper")}
        config = {"models": {"default": stage.model.config(self.provider)}, "agents": {"helper": agent}}
        (home / "config.toml").write_text(tomli_w.dumps(config | stage.chat.extra_config))

        def give_the_new_task_its_files():
            with closing(sqlite3.connect(home / "data" / "threadwork.db")) as database:
                [(task,)] = database.execute("SELECT id FROM tasks ORDER BY created_at DESC LIMIT 1")
            write_notes(home / "data" / "tasks" / task)

        stage.before_reads = give_the_new_task_its_files
        return [Path(sys.executable).with_name("threadwork"), "run"], {}


class Peer:
    def __init__(self, folder):
        self.folder = folder / self.name

    def install(self):
        if not self.folder.exists():
            subprocess.run(["uv", "venv", "-q", "-p", sys.executable, self.folder], check=True)
            self._pip(self.package, "aiohttp")

    def _pip(self, *arguments):
        subprocess.run(
            ["uv", "pip", "install", "-q", "--compile-bytecode", "-p", self.folder, *arguments], check=True
        )


class Nanobot(Peer):
    name, package = "nanobot", "nanobot-ai==0.5.0"

    def install(self):
        """It downloads a tokenizer unless it is given one, and litellm's wheel has it."""
        super().install()
        if not (self.folder / "litellm").exists():
            self._pip("--no-deps", "--target", self.folder / "litellm", "litellm")

    def set_up(self, home, stage):
        account = stage.chat.account("helper")
        defaults = {"workspace": str(home / "work"), "model": "bench", "provider": "custom"}
        config = {
            "agents": {"defaults": defaults | {"langfuseEnabled": False, "dream": {"enabled": False}}},
            "providers": {"custom": {"apiKey": KEY, "apiBase": f"{stage.model.url}/v1"}},
            "channels": {
                "websocket": {"enabled": False},
                "mattermost": {"enabled": True, "serverUrl": account["url"], "token": account["token"]},
            },
            "transcription": {"enabled": False},
            "gateway": {"host": "127.0.0.1", "port": free_port(), "heartbeat": {"enabled": False}},
            "tools": {"web": {"enable": False}, "cliApps": {"enable": False}},
        }
        (home / ".nanobot").mkdir()
        (home / ".nanobot" / "config.json").write_text(json.dumps(config))
        write_notes(home / "work")
        tokenizers = self.folder / "litellm" / "litellm" / "litellm_core_utils" / "tokenizers"
        environment = {"NANOBOT_MAX_CONCURRENT_REQUESTS": "50", "TIKTOKEN_CACHE_DIR": str(tokenizers)}
        return [self.folder / "bin" / "nanobot", "gateway"], environment


class Hermes(Peer):
    name, package = "hermes", "hermes-agent==0.19.0"

    def set_up(self, home, stage):
        account, off = stage.chat.account("helper"), {"enabled": False}
        model = {"provider": "custom", "default": "bench", "api_key": KEY, "context_length": 128_000}
        config = dict.fromkeys(("model_catalog", "curator", "lsp", "stt"), off) | {
            "model": model | {"base_url": f"{stage.model.url}/v1"},
            "agent": {"disabled_toolsets": ["web", "browser", "tts", "image_gen", "vision", "computer_use"]},
            "bedrock": {"discovery": off},
            "security": {"allow_lazy_installs": False, "tirith_enabled": False},
        }
        variables = {
            "URL": account["url"],
            "TOKEN": account["token"],
            "ALLOWED_USERS": ",".join(stage.chat.ids[name] for name in stage.people),
            "REPLY_MODE": "thread",
            "HOME_CHANNEL": stage.rooms[-1],
        }
        (folder := home / ".hermes").joinpath("cache").mkdir(parents=True)
        (folder / "config.yaml").write_text(json.dumps(config))
        (folder / ".env").write_text(
            "".join(f"MATTERMOST_{name}={value}\n" for name, value in variables.items())
        )
        # With fresh copies of these, it does not try to download them.
        for catalogue in ("models_dev_cache.json", "cache/openrouter_model_metadata.json"):
            (folder / catalogue).write_text(json.dumps({"bench": {"models": {}, "context_length": 128_000}}))
        write_notes(home / "work")
        stage.read_call = lambda number: call("read_file", path=str(home / "work" / f"notes{number}.txt"))
        return [self.folder / "bin" / "hermes", "gateway", "run"], {}
