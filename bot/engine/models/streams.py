"""Reading a reply off the wire, within a bound. Both SDKs hand over their responses as httpx2's."""

from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing
from types import ModuleType
from typing import Any

import httpx2

from bot.core.config.schema import Model
from bot.engine.models.failures import cut_short, endless
from storage.network.transport import RoutedTransport

LONGEST_ERROR = 50_000
LONGEST_EVENT = 8_000_000
BYTES_A_TOKEN = 1000
"""Several times what a token takes when it comes as an event of its own."""
EVENTS = "text/event-stream"


def sdk_options(sdk: ModuleType, settings: Model) -> dict[str, Any]:
    """Make the options of either SDK's client, so that it never retries and no response is without end."""

    async def bound(response: httpx2.Response) -> None:
        whole = LONGEST_EVENT + BYTES_A_TOKEN * settings.max_tokens
        source = httpx2.Response(response.status_code, headers=response.headers, stream=response.stream)
        response.headers.pop("content-encoding", None)  # The source unpacks it, so that all of it counts.
        response.stream = _Bounded(source, whole if response.is_success else LONGEST_ERROR)

    client = sdk.DefaultAsyncHttpxClient(transport=RoutedTransport(), event_hooks={"response": [bound]})
    timeout = sdk.Timeout(settings.stall_seconds, connect=10)
    return {"max_retries": 0, "timeout": timeout, "http_client": client}


class _Bounded(httpx2.AsyncByteStream):
    """Cuts an error short, and fails a reply."""

    def __init__(self, source: httpx2.Response, most: int) -> None:
        self._source, self._most = source, most

    async def __aiter__(self) -> AsyncIterator[bytes]:
        left = self._most
        async with aclosing(self._source.aiter_bytes()) as chunks:
            async for chunk in chunks:
                yield chunk[:left]
                if (left := left - len(chunk)) < 0:
                    if self._source.is_success:
                        raise endless()
                    return

    async def aclose(self) -> None:
        await self._source.aclose()


async def events(response: httpx2.Response, broken: type[Exception]) -> AsyncGenerator[str]:
    """The data of each event. A body that holds no events, such as a whole reply or a web page, is one.

    `broken` is what the response's SDK raises for a connection that fails.
    """
    try:
        if EVENTS not in response.headers.get("content-type", "").lower():
            if not (await response.aread()).lstrip().startswith((b"data:", b"event:", b":")):
                yield response.text
                return
            response.headers["content-type"] = EVENTS
        async for event in httpx2.EventSource(response, LONGEST_EVENT):
            if event.data and event.event != "ping":
                yield event.data
    except httpx2.SSEError:
        raise endless() from None
    except broken:
        raise cut_short() from None
    finally:
        await response.aclose()
