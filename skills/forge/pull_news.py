"""What has happened on a pull request that its author has to hear of."""

from dataclasses import dataclass
from typing import Literal
from urllib.parse import quote

from skills.forge import ci, pulls
from skills.forge.client import Forge, Missing
from skills.forge.mentions import mentioned
from skills.forge.repo import Repo, login
from storage.chat import Json

_ASKS_FOR_CHANGES = ("CHANGES_REQUESTED", "REQUEST_CHANGES")


@dataclass(frozen=True, slots=True)
class News:
    key: str
    """The same each time that it is found."""
    kind: Literal["checks", "review", "comment"]
    facts: Json
    by: str = ""
    """The account that wrote it."""


async def on(repo: Repo, pull: Json) -> list[News]:
    """List the head's failed checks, the reviews that ask for changes and the comments that name the bot."""
    number, sha, me = pull["number"], pull["head"]["sha"], (await repo.forge.login()).lower()
    failed = [str(check) for check in await ci.checks(repo, sha) if check.state == "failed"]
    found = [News(f"checks {sha}", "checks", {"commit": sha, "checks": failed})] if failed else []
    reviews = await pulls.reviews(repo, number)
    written = {
        "review": reviews,
        "line": await pulls.line_comments(repo, number) if reviews else [],
        "comment": await repo.all(f"issues/{number}/comments") if pull["comments"] else [],
    }
    for where, items in written.items():
        for item in items:
            by, text = login(item["user"]), item["body"] or ""
            objects = item.get("state") in _ASKS_FOR_CHANGES and not item.get("dismissed")
            if by.lower() != me and (objects or me in map(str.lower, mentioned(text))):
                facts = {"by": by, "link": item["html_url"], "path": item.get("path"), "text": text}
                found.append(News(f"{where} {item['id']}", "review" if objects else "comment", facts, by))
    return found


async def collaborates(forge: Forge, repo: str, account: str) -> bool:
    """Tell whether an account can be assigned issues. Unlike who collaborates, any token may ask that."""
    path = f"repos/{quote(repo)}/assignees"
    if not forge.github:
        return any(user["login"] == account for user in await forge.get(path))
    try:
        return bool(account and await forge.read(f"{path}/{quote(account, safe='')}"))
    except Missing:
        return False
