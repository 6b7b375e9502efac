"""What an external agent's harness is told. Pure."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from bot.engine.models.interface import Heard, ToolResult
from bot.engine.models.transcript import Transcriber
from storage import parts
from storage import steps as s
from storage.chat import Json
from storage.record import Record, Run

State = Literal["go on", "corrected", "busy", "waiting", "ended", "lost"]

ADVICE: dict[State, str] = {
    "go on": "It is your turn.",
    "corrected": "A new message came. Read the conversation again before you go on.",
    "busy": "Not done yet. Send the same request again.",
    "waiting": "The task waits, so this token is dead. Claim again: it returns once the wait is over.",
    "ended": "The run is over, so this token is dead. Claim again for more work.",
    "lost": "You no longer hold this task, so this token is dead. Claim again.",
}


@dataclass(frozen=True, slots=True)
class Call:
    id: str
    tool: str
    arguments: Json


@dataclass(frozen=True, slots=True)
class Message:
    """Roles alternate. The results of an assistant's calls are in the next message, before its text."""

    role: Literal["user", "assistant"]
    text: str
    calls: list[Call]
    results: list[ToolResult]


@dataclass(frozen=True, slots=True)
class Turn:
    """Send `seen` with your next request. `conversation` is set when the state is "corrected"."""

    state: State
    message: str
    seen: int
    result: ToolResult | None = None
    conversation: list[Message] | None = None
    ending: s.Ending | None = None


def conversation(record: Record) -> list[Message]:
    """Files are named and not shown: the harness reads them with a tool."""
    messages = []
    for turn in Transcriber()(record, Path(), ""):
        if isinstance(turn, Heard):
            text = "\n\n".join(part for part in turn.parts if isinstance(part, str))
            messages.append(Message("user", text, [], turn.results))
        else:
            text = "\n\n".join(block.text for block in turn.blocks if isinstance(block, parts.Text))
            calls = [Call(it.id, it.tool, it.arguments) for it in turn.blocks if isinstance(it, parts.Call)]
            messages.append(Message("assistant", text, calls, []))
    return messages


def has_news(record: Record, seen: int) -> bool:
    return any(isinstance(step, s.TookIn) for step in record.steps[seen:])


def ready(record: Record, seen: int) -> Turn:
    if has_news(record, seen):
        return Turn("corrected", ADVICE["corrected"], len(record.steps), conversation=conversation(record))
    return Turn("go on", ADVICE["go on"], len(record.steps))


def released(record: Record, run: Run, seen: int) -> Turn:
    if run.end or record.stop:
        return Turn("ended", ADVICE["ended"], seen, ending=run.end.ending if run.end else "stopped")
    state: State = "waiting" if record.card or record.waiting else "lost"
    return Turn(state, ADVICE[state], seen)


def result_of(record: Record, call: str) -> ToolResult | None:
    if not (result := record.uses[call].result if call in record.uses else None):
        return None
    return ToolResult(call, record.uses[call].report, result.outcome != "succeeded")
