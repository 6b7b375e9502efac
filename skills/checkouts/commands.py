"""Which of a task's commands ran on which files, so that a card can say what was tested."""

import json
from asyncio import to_thread
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from skills.checkouts.checkout import Checkout
from skills.checkouts.snapshot import snapshot
from skills.folder import save
from skills.tool import Context, FailedPartway, Result, Tool, ToolError
from storage.chat import Json
from storage.record import Use
from storage.steps import Wait


def noting_trees(shell: Tool) -> Tool:
    """The same tool. A command is noted for each checkout whose files were the same before and after it."""

    async def run(context: Context, arguments: Json) -> Result | str | Wait:
        before = await to_thread(_trees, context.folder)
        try:
            result = await shell.run(context, arguments)
        except FailedPartway:
            await to_thread(_note, context, before)
            raise
        await to_thread(_note, context, before)
        return result

    return replace(shell, run=run)


def last_command(context: Context, checkout: Checkout, tree: str) -> Use | None:
    """The task's last command that ran on exactly this tree, from its record. It blocks."""
    call = _noted(context, checkout).get(tree, "")
    return use if (use := context.record.uses.get(call)) and use.result else None


def _trees(task_folder: Path) -> dict[Checkout, str]:
    found = {}
    for checkout in Checkout.all_in(task_folder):
        with suppress(ToolError, OSError):  # A command must run even on files that could not be pushed.
            if checkout.is_present:
                with snapshot(checkout) as files:
                    found[checkout] = files.tree
    return found


def _note(context: Context, before: dict[Checkout, str]) -> None:
    for checkout, tree in before.items() & _trees(context.folder).items() if before else ():
        with suppress(OSError):
            save(
                _file(context, checkout),
                json.dumps(_noted(context, checkout) | {tree: context.call}).encode(),
            )


def _noted(context: Context, checkout: Checkout) -> dict[str, str]:
    """From a tree to a call."""
    file = _file(context, checkout)
    return dict(json.loads(file.read_bytes())) if file.exists() else {}


def _file(context: Context, checkout: Checkout) -> Path:
    return checkout.notes / f"commands-{context.task.id}.json"
