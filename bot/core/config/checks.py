"""Problems in a config that no one table shows."""

from collections.abc import Iterator
from importlib.util import find_spec

from bot.core.config import gate_checks, trigger_checks
from bot.core.config.schema import PLATFORMS, Config
from bot.core.config.trigger_checks import Problem
from bot.core.refusals import suggestion


def loose_ends(config: Config) -> list[Problem]:
    problems = [problem for handle in config.agents for problem in _of_agent(config, handle)]
    for name, model in config.models.items():
        if model.fallback:
            problems += _unknown(config, f"models.{name}.fallback", [model.fallback], "models")
    for name, table in config.knowledge.items():
        if table.repo and not config.forge_of(name):
            problems.append((f"knowledge.{name}.forge", f"name the forge whose repos allow {table.repo}"))
    if config.temporal and not config.storage.url:
        problems.append(("storage.url", "Temporal needs PostgreSQL; add its address"))
    for platform in PLATFORMS:
        owners: dict[str, str] = {}
        for name, entry in config.references(platform).items():
            if (owner := owners.setdefault(entry, name)) != name:
                fix = f"that account is also {owner}'s; give it to one"
                problems.append((f"people.{name}.{platform}", fix))
    problems += gate_checks.loose_ends(config)
    return list(dict.fromkeys(problems + trigger_checks.loose_ends(config)))


def _unknown(config: Config, key: str, names: list[str], table: str) -> Iterator[Problem]:
    known = getattr(config, table)
    for name in names:
        if name not in known:
            yield key, f"there is no [{table}.{name}]; {suggestion(name, known)}"


def _of_speech(config: Config, handle: str) -> Iterator[Problem]:
    agent, key = config.agents[handle], f"agents.{handle}.transcription_model"
    for name in config.models_of(handle) if agent.model in config.models else ():
        if name in config.models and config.models[name].provider == "whisper":
            yield f"models.{name}", "Whisper only transcribes; name it as a transcription_model alone"
    if not agent.transcription_model:
        return
    if not (model := config.models.get(agent.transcription_model)):
        yield from _unknown(config, key, [agent.transcription_model], "models")
    elif model.provider not in ("openai", "whisper"):
        yield key, 'name a model whose provider is "openai" or "whisper"'
    elif model.provider == "whisper" and not find_spec("faster_whisper"):
        yield key, "Whisper is not installed; install Threadwork with its [whisper] extra"


def _of_agent(config: Config, handle: str) -> Iterator[Problem]:
    agent, at = config.agents[handle], f"agents.{handle}"
    yield from _unknown(config, f"{at}.model", [] if agent.token else [agent.model], "models")
    yield from _of_speech(config, handle)
    yield from _unknown(config, f"{at}.mcp", agent.mcp, "mcp")
    yield from _unknown(config, f"{at}.forges", agent.forges, "forges")
    yield from _unknown(config, f"{at}.knowledge", agent.knowledge, "knowledge")
    yield from _unknown(config, f"{at}.delegates", agent.delegates, "agents")
    for key, entry in config.rooms_named(handle):
        platforms = agent.platforms if key.startswith(at) else PLATFORMS
        if entry.partition(":")[0] not in ("console", *platforms):
            yield key, f'start {entry} with one of the agent\'s platforms, as in "slack:#ops"'
