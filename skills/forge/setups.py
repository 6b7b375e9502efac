"""Giving a checkout what the operator's setup command installs, and telling the model how that went."""

from asyncio import to_thread
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from skills.checkouts.mirror import Tracked
from skills.checkouts.setup import Cache, Made, lock_files
from skills.forge.clones import Clone
from skills.forge.scope import Scope
from skills.sandbox import path_inside, sandbox_in_use
from skills.tool import ToolError


@dataclass(frozen=True, slots=True)
class Environment:
    note: str = ""
    """For the model."""
    cache: Cache | None = None
    made: Made | None = None

    @property
    def size(self) -> int:
        return self.made.size if self.made else 0

    def install(self, clone: Clone, built: Path) -> tuple[str, ...]:
        """Copy it into a new working tree. Returns the paths that it added. It blocks."""
        if not (self.cache and self.made):
            return ()
        seen_as = path_inside(clone.checkout.task_folder) / clone.checkout.name
        return self.cache.install(self.made, built, seen_as)


async def environment_for(scope: Scope, clone: Clone, files: Mapping[str, Tracked]) -> Environment:
    """`files` are those being checked out. A setup that fails does not stop the checkout."""
    repo, mirror = clone.repo, clone.mirror
    if not (setup := repo.forge.settings.setup_for(repo.name)):
        return Environment()
    if not await to_thread(sandbox_in_use):
        return Environment(f"There is no sandbox, so the setup command was not run: {setup.command}")
    default = await to_thread(clone.resolve, repo.default_branch)
    locks = lock_files(setup, await to_thread(mirror.files, default.base))
    cache = Cache(setup, scope.shell, mirror, locks)
    try:
        made = await cache.filled(default, clone.remote.url, scope.context)
    except ToolError as error:
        return Environment(f"Nothing is installed, as the operator's setup command failed. Say so.\n{error}")
    differing = sorted({path for path, _ in locks.items() ^ lock_files(setup, files).items()})
    stale = f" That was for {default.branch}, and these differ here: {', '.join(differing[:10])}."
    note = f"Installed already: {', '.join(made.paths[:10]) or 'nothing'}, by `{setup.command}`."
    return Environment(note + stale * bool(differing), cache, made)
