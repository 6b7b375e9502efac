"""Problems in a schedule, watch or rule that show only beside the rest of the config."""

from collections.abc import Iterator

from bot.core.config.schema import Config
from bot.core.config.triggers import Definition, Watch
from bot.core.refusals import suggestion
from storage.triggers import Kind

Problem = tuple[str, str]
SECTIONS: dict[Kind, str] = {"schedule": "schedules", "watch": "watches", "rule": "rules"}


def configured(config: Config) -> Iterator[tuple[Kind, str, Definition]]:
    for kind, section in SECTIONS.items():
        yield from ((kind, name, table) for name, table in getattr(config, section).items())


def loose_ends(config: Config) -> list[Problem]:
    found, sections = [], dict[str, str]()
    for kind, name, table in configured(config):
        at = f"{SECTIONS[kind]}.{name}"
        found += [(f"{at}.{key}", fix) for key, fix in problems(config, table)]
        if (first := sections.setdefault(name, at)) != at:
            found.append((at, f"[{first}] has the same name; rename one"))
        if not table.owner:
            found.append((f"{at}.owner", "name the person under [people] whose tasks these are"))
        if isinstance(table, Watch) and table.on == "webhook" and not table.secret:
            found.append((f"{at}.secret", "add the secret that the sender signs with"))
    return found


def problems(config: Config, table: Definition) -> Iterator[Problem]:
    """Each key that is wrong, and how to fix it."""
    if table.owner and table.owner not in config.people:
        yield "owner", f"there is no [people.{table.owner}]; {suggestion(table.owner, config.people)}"
    if not (agent := config.agents.get(table.agent)):
        yield "agent", f"there is no [agents.{table.agent}]; {suggestion(table.agent, config.agents)}"
        return
    for key, entry in table.rooms:
        if entry.partition(":")[0] not in ("console", *agent.platforms):
            yield key, f'start {entry} with one of the agent\'s platforms, as in "slack:#ops"'
    if isinstance(table, Watch) and table.on != "webhook":
        name = forge_of(config, table)
        if name not in agent.forges or not (forge := config.forges.get(name)):
            yield "forge", f"name one of {table.agent}'s forges; {suggestion(name, agent.forges)}"
        elif not forge.webhook_secret:
            yield "forge", f"[forges.{name}] takes no webhooks; give it a webhook_secret"
        elif table.on == "ci" and table.branches and forge.kind != "github":
            yield "branches", f"{forge.kind} does not say which branch a check ran on; take this out"
        elif outside := [repo for repo in table.repos if "*" not in repo and not forge.allows(repo)]:
            yield "repos", f"{outside[0]} is not among the repos of [forges.{name}]; add it there"


def forge_of(config: Config, watch: Watch) -> str:
    forges = agent.forges if (agent := config.agents.get(watch.agent)) and watch.on != "webhook" else []
    return watch.forge or (forges[0] if len(forges) == 1 else "")


def rooms_named(config: Config, handle: str) -> list[tuple[str, str]]:
    own = {f"{SECTIONS[kind]}.{name}": it for kind, name, it in configured(config) if it.agent == handle}
    return [(f"{at}.{key}", entry) for at, table in own.items() for key, entry in table.rooms]
