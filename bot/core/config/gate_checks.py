"""Problems in a config's groups, approvers and grants that no one table shows."""

from collections.abc import Iterator

from bot.core.config.schema import Config
from bot.core.refusals import suggestion
from gate.policy import matches

Problem = tuple[str, str]


def loose_ends(config: Config) -> Iterator[Problem]:
    yield from _of_groups(config)
    admins = {name for name, person in config.people.items() if person.admin}
    for handle, agent in config.agents.items():
        at = f"agents.{handle}"
        lists = {f"{key}.members": table.members for key, table in config.sources(handle).items()}
        lists[f"{at}.approvers"] = agent.approvers
        for tool, rule in agent.approvals.items():
            lists[f"{at}.approvals.{tool}.approvers"] = rule.approvers
            lists[f"{at}.approvals.{tool}.escalate_to"] = rule.escalate_to
        yield from (problem for key, names in lists.items() for problem in _unknown(config, key, names))
        for tool in _lacking_a_second(config, handle, admins):
            yield (
                f"{at}.two_approvals",
                f"only one person could approve{tool}; name an admin, or two approvers",
            )
        for tool, grant in agent.grants.items():
            if grant.granted_by not in admins:
                yield (
                    f"{at}.grants.{tool}.granted_by",
                    f"name an admin; {suggestion(grant.granted_by, admins)}",
                )


def _of_groups(config: Config) -> Iterator[Problem]:
    platforms = {"console", *(platform for agent in config.agents.values() for platform in agent.platforms)}
    for name, group in config.groups.items():
        if name in config.people:
            yield f"groups.{name}", f"there is also [people.{name}]; give one of them another name"
        for person in group.people:
            if person not in config.people:
                yield (
                    f"groups.{name}.people",
                    f"there is no [people.{person}]; {suggestion(person, config.people)}",
                )
        if group.room and group.room.partition(":")[0] not in platforms:
            yield f"groups.{name}.room", 'start it with a platform that an agent is on, as in "slack:#oncall"'
        for platform in ("slack", "mattermost"):
            if getattr(group, platform) and platform not in platforms:
                yield f"groups.{name}.{platform}", f"no agent has a {platform} account to ask; add one"


def _unknown(config: Config, key: str, names: list[str]) -> Iterator[Problem]:
    known = {*config.people, *config.groups}
    for name in (name for name in names if name not in known):
        yield key, f"there is no [people.{name}] or [groups.{name}]; {suggestion(name, known)}"


def _lacking_a_second(config: Config, handle: str, admins: set[str]) -> Iterator[str]:
    """For each list of approvers that cannot give two approvals, its tool, or nothing for the agent's own."""
    agent = config.agents[handle]
    rules = {tool: it for tool, it in agent.approvals.items() if it.approvers}
    lists = {
        f" {tool}": it.approvers + it.escalate_to
        for tool, it in rules.items()
        if matches(tool, agent.two_approvals)
    }
    if set(agent.two_approvals) - set(rules):
        lists[""] = agent.approvers or ["the requester"]
    for tool, names in lists.items():
        groups = [config.groups[name] for name in names if name in config.groups]
        people = {*admins, *names, *(person for group in groups for person in group.people)} - {
            *config.groups
        }
        if len(people) < 2 and not any(group.is_live for group in groups):
            yield tool
