"""Where a web address came from. Pure.

An address can carry data to whoever owns it. So one is fetched unasked only if somebody other
than the model wrote it, and that does not include a page that repeats what the model wrote.
"""

import html
import re
from collections.abc import Iterable, Iterator
from typing import Any
from urllib.parse import unquote

from yarl import URL

from skills.web.addresses import parsed
from storage import steps as s
from storage.chat import Person
from storage.parts import Call, Opaque
from storage.tasks import Origin

_OPENED_BY_PEOPLE = ("cli", "console", "api", "schedule", "channel rule")
"""In any other task, a request that nobody typed may hold a model's words or a payload's."""
_WORD = re.compile(r"""[^\s<>"`|]+""")
_ADDRESS = re.compile(r"(?<![\w.-])(?:https?://|[\w-]+(?:\.[\w-]+)+)(?:(?!\]\().)*", re.IGNORECASE)
_HOST_AND_MORE = re.compile(r"(?<![\w.-])(?=([\w.-]+(?::\d+)?[/?][^\s<>\"'`|()\[\]]{1,200}))")
_TRAILING = ".,;:!?*_~')]}”’»。"


def mentioned(text: str) -> Iterator[URL]:
    """The addresses in some text, with each reading of the punctuation after them."""
    for word in _WORD.findall(text):
        for found in _ADDRESS.findall(word[:4000]):
            whole = found if found.lower().startswith(("http://", "https://")) else f"https://{found}"
            shortest = len(whole.rstrip(_TRAILING))
            readings = (parsed(whole[:end]) for end in range(shortest, min(len(whole), shortest + 3) + 1))
            yield from filter(None, readings)


def was_given(url: URL, steps: Iterable[s.Step], origin: Origin) -> bool:
    """Whether a member, a search or a page gave this address."""
    written: list[str] = []
    wanted = _identity(url)

    def says(author: Person, text: str) -> bool:
        return author.standing == "member" and wanted in map(_identity, mentioned(text))

    def gives(links: Iterable[str]) -> bool:
        return str(url) in links and not _is_echo(url, written)

    for step in steps:
        match step:
            case s.Said() if not (step.message or step.via or origin in _OPENED_BY_PEOPLE):
                written.append(step.text)
            case s.Said() if says(step.author, step.text):
                return True
            case s.Gathered() if any(says(line.author, line.text) for line in step.earlier):
                return True
            case s.Finished() if gives(step.links):
                return True
            case s.Replied():
                # The provider's own search: its query comes before its results, and the prose after them.
                opaque = (block.data for block in step.blocks if isinstance(block, Opaque))
                written += _strings([data.get("input") or data.get("action") for data in opaque])
                if gives(str(parsed(link)) for link in step.links):
                    return True
                written += [step.text, *(text for call in step.calls for text in _written_in(call))]
    return False


def _identity(url: URL) -> tuple[str | None, str]:
    return url.host_port_subcomponent, url.raw_path_qs


def _written_in(call: Call) -> Iterator[str]:
    if call.tool == "web_fetch" and (url := parsed(str(call.arguments.get("url")))):
        # Its host has seen this address already. What matters is another one tucked inside it.
        yield url.raw_path_qs
    else:
        yield from _strings(call.arguments)


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        yield from _strings([*value, *value.values()])
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _strings(item)
    elif value is not None:
        yield str(value)


def _bare(text: str) -> str:
    """Without the escapes that a page may add or take away."""
    for _ in range(3):
        text = html.unescape(unquote(text))
    return text.replace("\\", "").replace("+", " ").casefold()


def _is_echo(url: URL, written: Iterable[str]) -> bool:
    """Whether the model wrote this address, or its beginning, or a phrase that its query holds."""
    address = _bare(f"{url.host_port_subcomponent}{url.raw_path_qs}")
    query = _bare(url.raw_query_string)
    for text in map(_bare, written):
        if address.rstrip("/") in text or (len(text) >= 8 and text in query):
            return True
        if _bare(url.raw_host or "") in text:
            starts = (start.rstrip(_TRAILING) for start in _HOST_AND_MORE.findall(text))
            if any(address.replace("/?", "?").startswith(start.replace("/?", "?")) for start in starts):
                return True
    return False
