"""A few questions, and from their answers a config file and a private `.env`."""

import asyncio
import getpass
import json
import os
import re
import shlex
import sys
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from dotenv import set_key
from pydantic import TypeAdapter, ValidationError

from adapters.descriptor import Check, Platform, described
from bot.app.first_run import providers
from bot.core.config.errors import problems_in
from bot.core.config.load import saved_beside
from bot.core.config.schema import PLATFORMS, Name
from bot.core.refusals import Invalid
from bot.surfaces.cli.common import DEFAULT_CONFIG
from skills.forge.settings import GITHUB, check_repos
from storage.settings import Address

DESCRIPTION = "Helps the team with everyday work"

_name: Check = TypeAdapter(Name).validate_python
_address: Check = TypeAdapter(Address).validate_python


@dataclass
class Interview:
    """Puts the questions, though only on a terminal, and only those that no flag has answered."""

    flags: Mapping[str, str | None]
    saved: Mapping[str, str]
    """What `.env` already holds."""
    secrets: dict[str, str] = field(default_factory=dict)

    def ask(self, flag: str, question: str, check: Check = str, default: str = "") -> str:
        given = self.flags.get(flag)
        asking = given is None and sys.stdin.isatty()
        while True:
            typed = input(f"{question}{f' [{default}]' * bool(default)}: ") if asking else given or ""
            try:
                if not (answer := typed.strip() or default):
                    raise ValueError("an answer is needed" if asking else f"it is needed. {question}")
                if not answer.isprintable():
                    raise ValueError("it holds an invisible character; type it again")
                return check(answer)
            except ValueError as error:
                said = problems_in(error)[0][1] if isinstance(error, ValidationError) else str(error)
                if not asking:
                    raise Invalid(f"--{flag}: {said}") from None
                print(f"  {said}")

    def server(self, question: str, api_path: str) -> str:
        return self.ask("url", question, lambda answer: re.sub(f"{api_path}(/.*)?$", "", _address(answer)))

    def secret(self, variable: str, question: str) -> str:
        """Ask for a secret, and return what stands for it. No flag gives one, as others could read it."""
        if self.saved.get(variable):
            print(f"Keeping the {variable} that is in .env.")
        else:
            if value := os.environ.get(variable, ""):
                print(f"Taking {variable} from the environment.")
            elif sys.stdin.isatty():
                value = getpass.getpass(f"{question} (hidden; Enter to add it later): ")
            self.secrets[variable] = value.strip()
        return f"${{{variable}}}"

    def has(self, variable: str) -> bool:
        return bool(self.saved.get(variable) or os.environ.get(variable))


def init(path: Path, flags: Mapping[str, str | None]) -> list[str]:
    """Write the files once all is answered, and return what to tell the person."""
    if path.exists():
        raise Invalid(f"{path} exists. Edit it, or pass --config with a new name.")
    env = path.parent / ".env"
    interview = Interview(flags, saved_beside(path))
    with suppress(ImportError):
        import readline  # noqa: F401 - it makes the arrow keys work in `input`.
    question = f"{', '.join(map(str.capitalize, PLATFORMS))} or console"
    platform = interview.ask("platform", question, _one_of(*PLATFORMS, "console"))
    agent = interview.ask("agent", "The agent's handle", _handle, "helper")
    about = "Both people and the model are told what it is for."
    tables = [
        "# `threadwork doctor` checks this file. Each ${VARIABLE} is read from the .env beside it.\n",
        _table("models.default", "The model that agents use.", **_model(interview)),
    ]
    place_of_agent = len(tables)
    if platform != "console":
        chosen = described(platform)
        account = chosen.questions(interview, agent, DESCRIPTION)
        you = {platform: _admin(interview, chosen, account)}
        tables += [
            _table(f"agents.{agent}.{platform}", chosen.comment, **account),
            _table("people.admin", "You. An admin can decide in any task they can open.", admin=True, **you),
        ]
    forge, granted = _forge(interview)
    tables.insert(place_of_agent, _table(f"agents.{agent}", about, description=DESCRIPTION, **granted))
    if forge:
        tables.append(_table("forges.work", "It reads and writes these repositories alone.", **forge))
    path.parent.mkdir(parents=True, exist_ok=True)
    if interview.secrets:
        env.touch(0o600)
        env.chmod(0o600)
    for variable, value in interview.secrets.items():
        set_key(env, variable, value)
    path.write_text("\n".join(tables), "utf-8")
    missing = [variable for variable, value in interview.secrets.items() if not value]
    return _next_steps(path, missing, platform, agent)


def _next_steps(path: Path, missing: list[str], platform: str, agent: str) -> list[str]:
    usual = path == Path(os.environ.get("THREADWORK_CONFIG", DEFAULT_CONFIG))
    option = "" if usual else f" --config {shlex.quote(str(path))}"
    steps = [
        *[f"Fill in {' and '.join(missing)} in {path.parent / '.env'}."] * bool(missing),
        f"Check it: threadwork doctor{option}",
        f"Start it: threadwork run{option}",
        f"Get a link to the console, in another terminal: threadwork login{option}"
        if platform == "console"
        else f"Send {agent} a direct message in {platform.capitalize()}.",
    ]
    return [f"Wrote {path}. Next:", *(f"  {number}. {step}" for number, step in enumerate(steps, 1))]


def _model(interview: Interview) -> dict[str, str]:
    usual = "local" if interview.flags.get("base-url") else providers.with_a_key() or "anthropic"
    question = "Anthropic, OpenAI, OpenRouter or local (as for Ollama)"
    provider = interview.ask("provider", question, _one_of(*providers.KEYS, "local"), usual)
    if provider == "local":
        model = interview.ask("model", "The model's id")
        question = "Its address, such as http://localhost:11434/v1"
        url = interview.ask("base-url", question, providers.local_address)
        return {"provider": "openai", "model": model, "base_url": url}
    table = {}
    if interview.flags.get("base-url"):
        table["base_url"] = interview.ask("base-url", "Its address", _address)
    table["api_key"] = interview.secret(variable := providers.KEYS[provider], "The provider's API key")
    usual, key = "", interview.saved.get(variable) or interview.secrets[variable]
    if not interview.flags.get("model"):
        usual = asyncio.run(providers.everyday_model(provider, key, table.get("base_url")))
    return {"provider": provider, "model": interview.ask("model", "The model's id", default=usual)} | table


def _admin(interview: Interview, platform: Platform, account: dict[str, str]) -> str:
    def check(answer: str) -> str:
        if answer in account.values():
            raise ValueError("that is the agent's account, and it needs one apart from yours")
        return platform.reference(answer)

    return interview.ask("admin", platform.reference_question, check)


def _forge(interview: Interview) -> tuple[dict[str, object], dict[str, object]]:
    """The forge's table, and the keys that let the agent use it. Both are empty if there is no forge."""
    question = "Where your code is: GitHub, Gitea, Forgejo or none"
    kind = interview.ask("forge", question, _one_of("github", "gitea", "forgejo", "none"), "none")
    if kind == "none":
        return {}, {}
    url = interview.ask("forge-url", "Its address", _address, GITHUB if kind == "github" else "")
    repos = interview.ask("repos", "The repositories to use, such as acme/api, acme/web-*", _repos).split()
    token = interview.secret("FORGE_TOKEN", "An access token, best of an account made for the bot")
    question = "May it push branches, to open pull requests with its own changes? Yes or no"
    pushes = interview.ask("push", question, _one_of("yes", "no"), "no") == "yes"
    granted: dict[str, object] = {"tools": ["*", "push_changes"]} if pushes else {}
    return {"kind": kind, "url": url, "token": token, "repos": repos}, {"forges": ["work"], **granted}


def _repos(answer: str) -> str:
    return " ".join(check_repos(answer.replace(",", " ").split()))


def _handle(answer: str) -> str:
    return _name(answer.removeprefix("@"))


def _one_of(*choices: str) -> Check:
    def check(answer: str) -> str:
        if answer.lower() not in choices:
            raise ValueError(f"choose from {', '.join(choices)}")
        return answer.lower()

    return check


def _table(heading: str, comment: str, /, **values: object) -> str:
    """One table as TOML, which writes strings and booleans as JSON does."""
    lines = (f"{key} = {json.dumps(value, ensure_ascii=False)}\n" for key, value in values.items())
    return f"# {comment}\n[{heading}]\n{''.join(lines)}"
