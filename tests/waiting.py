import asyncio
import inspect
import time


async def until(check, what="the condition", seconds=20):
    """Poll `check`, plain or async, and return its first true result. `what` may be a function."""
    deadline = time.monotonic() + seconds
    pause = 0.005
    while True:
        result = check()
        if result := await result if inspect.isawaitable(result) else result:
            return result
        assert time.monotonic() < deadline, f"gave up waiting for {what() if callable(what) else what}"
        await asyncio.sleep(pause)
        pause = min(pause * 1.5, 0.1)
