"""What one call of a forge tool works with, and how a write is recognised afterwards."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Annotated

from pydantic import Field

from skills.forge.client import Forge
from skills.forge.repo import Repo
from skills.settings import Shell
from skills.tool import Context
from storage.chat import Json
from storage.parts import Preview

Number = Annotated[int, Field(ge=1)]
Words = Annotated[str, Field(pattern=r"\S")]

CLOCK_SKEW = 24 * 3600


@dataclass(frozen=True, slots=True)
class Scope:
    context: Context
    forges: Sequence[Forge]
    shell: Shell = field(default_factory=Shell)
    """The limits and mounts of a repository's setup command."""

    async def repo(self, name: str) -> Repo:
        return await Repo.open(self.forges, name)

    @property
    def marker(self) -> str:
        """A hidden mark for what this call writes, by which its effect is found again."""
        return f"Threadwork-Call: {hashlib.sha256(self.context.key.encode()).hexdigest()[:20]}"

    def marked(self, markdown: str) -> str:
        return f"{unmarked(markdown)}\n\n<!-- {self.marker} -->"

    async def linked(self, markdown: str) -> str:
        """A text with this call's marker, and a link back to the task's thread."""
        link = await self.context.room.link()
        return self.marked(f"{markdown}\n\nFrom [this discussion](<{link}>)." if link else markdown)

    async def link_fact(self) -> list[tuple[str, str]]:
        return [("Links back to", link)] if (link := await self.context.room.link()) else []

    def is_among(self, written: Sequence[Json]) -> bool:
        return any(self.marker in (item["body"] or "") for item in written)

    @property
    def pin(self) -> str:
        """What the card held this call to. Empty if it needed no card."""
        return approved.pin if (approved := self.context.approved) else ""

    @property
    def since(self) -> str:
        """A time before this call began, even by the forge's clock."""
        started = self.context.record.uses[self.context.call].started
        seconds = max(1, started.at / 1000 - CLOCK_SKEW if started else 0)
        return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%dT%H:%M:%SZ}"


def unmarked(markdown: str | None) -> str:
    return re.sub(r"<!-- Threadwork-Call: \w+ -->", "", markdown or "").rstrip()


async def is_public(scope: Scope, repo: str, **_: object) -> bool:
    return (await scope.repo(repo)).public


def preview(repo: Repo, what: str, *facts: tuple[str, str], diff: str = "", pin: str = "") -> Preview:
    where = f"{repo.name} on {repo.forge.name}{', a public repository' if repo.public else ''}"
    return Preview(f"{what} in {where}", facts, diff, pin)
