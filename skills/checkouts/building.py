"""Making a checkout, and putting one away. Everything blocks, and needs the lock on the checkout's notes."""

import os
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from skills.checkouts.checkout import Checkout, State, ignore_rules
from skills.checkouts.git import Git, GitFailed
from skills.checkouts.mirror import Mirror
from skills.checkouts.snapshot import snapshot
from skills.folder import save
from storage import trees

_CONFIG = """\
[user]
    name = Threadwork
    email = threadwork@localhost
[push]
    default = current
[remote "origin"]
    pushurl = git-cannot-push-from-the-sandbox
"""
"""A model that tries `git push` is told the cause, and not to set an upstream."""


def clone(mirror: Mirror, state: State, url: str, target: Path, *, with_files: bool = True) -> None:
    """Make a repository that shares nothing with the mirror, whose lock the caller holds."""
    source = str(mirror.repository)
    Git(target.parent).run(
        "clone", "-q", "--no-hardlinks", "--no-checkout", "--template=", source, target.name
    )
    git = Git(target, settings={"checkout.workers": "0"})
    if state.branch:
        git.run("symbolic-ref", "HEAD", f"refs/heads/{state.branch}")
    git.run("update-ref", *([] if state.branch else ["--no-deref"]), "HEAD", state.base)
    git.run("read-tree", *(["--reset", "-u"] if with_files else []), "HEAD")
    git.run("config", "remote.origin.url", url)
    with (target / ".git" / "config").open("a") as config:
        config.write(_CONFIG)
    _write_ignore_rules(target, state)


def _write_ignore_rules(repository: Path, state: State) -> None:
    (info := repository / ".git" / "info").mkdir(exist_ok=True)
    (info / "exclude").write_bytes(ignore_rules(state))


def save_changes(checkout: Checkout) -> None:
    """Note what was not pushed, so that the working tree can be replaced or removed."""
    if checkout.is_present:
        with snapshot(checkout) as files:
            save(checkout.patch, files.patch())


@dataclass(frozen=True, slots=True)
class Carried:
    """How changes that were not pushed fared in a new working tree."""

    conflicts: tuple[str, ...] = ()
    unfit: bytes = b""
    """The whole patch, if none of it could be applied."""


def carry_changes(checkout: Checkout, target: Path) -> Carried | None:
    """Apply the saved changes, if there are any, to a clone that no command has touched."""
    if not checkout.patch.exists() or not (patch := checkout.patch.read_bytes()):
        return None
    git, applied = Git(target), False
    with suppress(GitFailed):
        git.run("apply", "--3way", "--whitespace=nowarn", stdin=patch)
        applied = True
    conflicts = git.names("diff", "--name-only", "--diff-filter=U", "-z")
    git.run("reset", "-q")
    return Carried(tuple(conflicts), b"" if applied or conflicts else patch)


def move_in(checkout: Checkout, state: State, built: Path) -> None:
    """A crash on the way leaves no working tree, and the saved changes for the next one."""
    _write_ignore_rules(built, state)
    checkout.task_folder.mkdir(parents=True, exist_ok=True)
    if checkout.is_present:
        checkout.tree.rename(built.with_name("old"))
    checkout.save(state)
    built.rename(checkout.tree)
    checkout.patch.unlink(missing_ok=True)


def advance(checkout: Checkout, url: str) -> None:
    """Stand on the commit that was sent, now that the mirror has it. The files stay as they are."""
    commit, branch = checkout.state.sent
    state = replace(checkout.state, base=commit, branch=branch, sent=())
    if checkout.is_present:
        workshop = checkout.fresh_workshop()
        clone(checkout.mirror(state.mirror), state, url, workshop / "new", with_files=False)
        with trees.unless_gone(), closing(trees.Cursor(checkout.task_folder)) as place:
            place.down(checkout.name)
            place.allowed(lambda: os.rename(".git", workshop / "old", src_dir_fd=place.folder))
            place.allowed(lambda: os.rename(workshop / "new" / ".git", ".git", dst_dir_fd=place.folder))
        trees.remove(workshop)
    checkout.save(state)


def put_away(checkout: Checkout) -> None:
    """Remove the working tree, and keep only the changes that were not pushed."""
    save_changes(checkout)
    checkout.tree.rename(checkout.fresh_workshop() / "old")
    for leftover in checkout.notes.iterdir():
        if leftover.is_dir():
            trees.remove(leftover)
