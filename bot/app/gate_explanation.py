"""What the gate would make of a call, with the key of the config behind each point. Pure."""

from collections.abc import Iterator

from bot.core.config.schema import Config
from bot.core.words import duration
from gate.conditions import unmet
from gate.policy import matches
from gate.roles import Roles
from skills.tool import Tool
from storage.parts import Call
from storage.record import Use
from storage.steps import Replied

Point = tuple[str, tuple[str, ...]]
"""A sentence, and the key that says so. The key is empty where the config has no part in it."""


def explain(config: Config, roles: Roles, handle: str, tool: Tool, call: Call) -> Iterator[Point]:
    """The verdict comes first. It is for a task of the agent's own, in which no outcome is in doubt."""
    policy, use, at = config.policy(handle), Use(call, Replied((call,), "tools")), ("agents", handle)
    approvals = 0 if tool.exempt else policy.approvals_needed(use, tool.effect, set())
    granted_by = "" if tool.personal else policy.granted_by(use, set())
    grant, key = policy.grants.get(tool.name), (*at, "grants", tool.name)
    if granted_by and (approvals or tool.asks):
        yield f"It runs unasked, under a grant from {granted_by}.", key
        return
    if not (approvals or tool.asks):
        yield f"It runs unasked, because its class is {tool.effect}.", _class_key(config, tool)
        return
    yield _why_it_asks(config, handle, tool, approvals)
    if grant and (names := unmet(grant, call.arguments)):
        yield f"The grant does not cover it, because {names[0]} does not match.", (*key, "when", names[0])
    elif grant:
        yield "No grant covers such a call.", key
    yield from _terms(config, roles, handle, tool)
    if policy.allowable(use, set()) and not tool.personal:
        yield "It can be allowed for the rest of a task.", (*at, "approvals", tool.name, "allow_for_task")


def _why_it_asks(config: Config, handle: str, tool: Tool, approvals: int) -> Point:
    agent, at = config.agents[handle], ("agents", handle)
    if approvals > 1:
        return "It needs approvals from two people.", (*at, "two_approvals")
    if tool.effect == "irreversible":
        return "It needs one approval, because its class is irreversible.", _class_key(config, tool)
    if matches(tool.name, agent.ask):
        return "It needs one approval, because the agent's ask list names it.", (*at, "ask")
    if approvals:
        return "It needs one approval, because it has a rule.", (*at, "approvals", tool.name)
    return "It needs one approval if the tool finds, when it is called, that its target calls for one.", ()


def _terms(config: Config, roles: Roles, handle: str, tool: Tool) -> Iterator[Point]:
    agent, terms = config.agents[handle], roles.terms([handle], tool.name)
    [circle], rule = terms.circles, ("agents", handle, "approvals", tool.name)
    own = tool.name in agent.approvals and agent.approvals[tool.name].approvers
    if tool.personal or not (own or agent.approvers):
        yield "The requester decides, or an admin who can open the task.", ()
    else:
        key = (*rule, "approvers") if own else ("agents", handle, "approvers")
        yield f"It is for {' or '.join(circle.names)} to decide, or an admin who can open the task.", key
    if terms.escalate_seconds and not tool.personal:
        after = duration(int(terms.escalate_seconds * 1000))
        yield f"After {after} it also goes to {' and '.join(circle.escalate_to)}.", (*rule, "escalate_to")
    if terms.expires_seconds:
        yield (
            f"Its card expires after {duration(int(terms.expires_seconds * 1000))}.",
            (*rule, "expires_seconds"),
        )


def _class_key(config: Config, tool: Tool) -> tuple[str, ...]:
    """The key that gives an outside tool its class, or the table that leaves it at the default."""
    server, _, name = tool.name.partition("__")
    if tool.name in config.tools:
        is_set = "effect" in config.tools[tool.name].model_fields_set
        return ("tools", tool.name, "effect") if is_set else ("tools", tool.name)
    if not (name and server in config.mcp):
        return ()
    listed = tool.effect != "irreversible" and matches(name, getattr(config.mcp[server], tool.effect))
    return ("mcp", server, tool.effect) if listed else ("mcp", server)
