"""Joining a repository on a forge to its mirror and to a task's checkout of it."""

import hashlib
import re
from asyncio import to_thread
from collections.abc import Sequence
from dataclasses import dataclass

from skills.checkouts import building
from skills.checkouts.checkout import STATE, Checkout, State
from skills.checkouts.locks import locked, to_the_end
from skills.checkouts.mirror import Mirror, Remote
from skills.forge.repo import Repo
from skills.forge.scope import Scope
from skills.tool import ToolError

_OTHER_FOLDERS = ("inbox", "results")


@dataclass(frozen=True, slots=True)
class Clone:
    """A repository on its forge, and this task's place for it."""

    repo: Repo
    checkout: Checkout
    mirror: Mirror

    @classmethod
    async def open(cls, scope: Scope, name: str) -> "Clone":
        repo, folder = await scope.repo(name), scope.context.folder.absolute()
        key = hashlib.sha256(f"{repo.forge.settings.api_url} {repo.name} {repo.about['id']}".encode())
        mirror = key.hexdigest()[:24]
        # The longer name is for the second of two repositories that are called the same.
        short = repo.name.partition("/")[2]
        places = [Checkout(folder, name) for name in (short, f"{short}-{mirror[:6]}")]
        checkout = await to_thread(_place_among, places, mirror)
        return cls(repo, checkout, checkout.mirror(mirror))

    @property
    def remote(self) -> Remote:
        settings = self.repo.forge.settings
        return Remote(f"{settings.web_url}/{self.repo.name}.git", settings.token.get_secret_value())

    async def fetch(self, *further: str) -> None:
        """Bring the mirror up to date, and take note of a push whose answer was lost. Needs the lock."""
        await self.mirror.fetch(self.remote, self.repo.about.get("object_format_name") or "sha1", further)
        if await to_thread(self._has_arrived):
            async with locked(self.mirror.folder):
                await to_the_end(building.advance, self.checkout, self.remote.url)

    def resolve(self, ref: str) -> State:
        """The commit that a ref names in the mirror. It blocks."""
        mirror, branch = self.mirror, ref.removeprefix("refs/heads/")
        if not re.search(r"[\0-\x20~^:]|@\{", ref):
            if commit := mirror.commit(f"refs/heads/{branch}"):
                return State(mirror.folder.name, commit, branch)
            if commit := mirror.commit(ref):
                return State(mirror.folder.name, commit)
        raise ToolError(
            f"{self.repo.name} has no branch, tag or commit {ref}. Leave `ref` out for the default "
            'branch, or write a pull request as "#12". A new branch is named only when you push.'
        )

    def _has_arrived(self) -> bool:
        sent = self.checkout.state.sent if (self.checkout.notes / STATE).exists() else ()
        return bool(sent and self.mirror.commit(sent[0]))


def _place_among(places: Sequence[Checkout], mirror: str) -> Checkout:
    taken = {each: each.state.mirror for each in Checkout.all_in(places[0].task_folder)}
    own = [place for place in places if taken.get(place) == mirror]
    return (own or [it for it in places if it not in taken and it.name not in _OTHER_FOLDERS])[0]
