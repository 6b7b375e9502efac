"""Temporal hands each woken task to some worker, and to another if that one falls silent."""

import asyncio
import logging
import time
from collections import deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import timedelta
from functools import cache
from typing import NoReturn

from temporalio import activity
from temporalio.client import Client
from temporalio.exceptions import ApplicationError, ApplicationErrorCategory
from temporalio.runtime import LogForwardingConfig, LoggingConfig, TelemetryConfig
from temporalio.runtime import Runtime as SdkRuntime
from temporalio.service import RPCError, TLSConfig
from temporalio.worker import PollerBehaviorSimpleMaximum, Worker

from adapters.errors import Unavailable
from bot.core.config.errors import ConfigError
from bot.core.workspace import Workspace
from bot.engine.run.advance import advance
from bot.engine.run.workflow import TAKEN_OVER_AFTER, TaskWorkflow
from bot.engine.runtime import Runtime
from storage import signals
from storage.database import StorageError
from storage.retrying import backoff

log = logging.getLogger(__name__)

BEAT = timedelta(seconds=0.5)


@cache
def _sdk_runtime() -> SdkRuntime:
    """Temporal's runtime, set to log through ours and not to standard output."""
    forwarding = LogForwardingConfig(logging.getLogger("temporalio"))
    return SdkRuntime(
        telemetry=TelemetryConfig(logging=LoggingConfig(LoggingConfig.default.filter, forwarding))
    )


class Temporal:
    def __init__(self, workspace: Workspace, client: Client) -> None:
        self._workspace, self._client = workspace, client
        self._queue = f"threadwork-{workspace.config.workspace}"
        self._running: dict[asyncio.Task[float], tuple[str, asyncio.Event]] = {}
        self._ticks = deque([time.monotonic()], maxlen=2)

    @classmethod
    async def connect(cls, workspace: Workspace) -> "Temporal":
        settings, folder = workspace.config.temporal, workspace.loaded.folder
        assert settings
        try:
            files = settings.ca_file, settings.cert_file, settings.key_file
            ca, cert, key = ((folder / file).read_bytes() if file else None for file in files)
        except OSError as error:
            raise ConfigError(("temporal", f"{error.filename} cannot be read: {error.strerror}")) from None
        secure = settings.tls if settings.tls is not None else bool(ca or cert or settings.api_key)
        tls = secure and TLSConfig(server_root_ca_cert=ca, client_cert=cert, client_private_key=key)
        try:
            async with asyncio.timeout(15):
                client = await Client.connect(
                    settings.address,
                    namespace=settings.namespace,
                    runtime=_sdk_runtime(),
                    api_key=settings.api_key.get_secret_value() if settings.api_key else None,
                    tls=tls,
                )
                await client.count_workflows("WorkflowId = 'none'")
        except RPCError as error:
            fix = f"Temporal refuses it ({error.message.rstrip('.')}); check the namespace and the key"
            raise ConfigError(("temporal.namespace", fix)) from None
        except (RuntimeError, TimeoutError, ValueError):
            fix = f"Temporal does not answer at {settings.address}; start it, or correct the address and TLS"
            raise ConfigError(("temporal.address", fix)) from None
        return cls(workspace, client)

    async def wake(self, task: str, poked: asyncio.Event) -> None:
        try:
            await self._client.start_workflow(
                TaskWorkflow.run,
                task,
                id=f"{self._queue}-{task}",
                task_queue=self._queue,
                task_timeout=timedelta(seconds=1),
                start_signal="wake",
                rpc_timeout=timedelta(seconds=5),
            )
        except RPCError as error:
            raise Unavailable(f"Temporal cannot be reached: {error.message}") from None

    @asynccontextmanager
    async def working(self, runtime: Runtime, grace: float) -> AsyncIterator[None]:
        self._runtime = runtime
        assert self._workspace.config.temporal
        self._workspace.store.listen(signals.TASK_STEERED, self._poke, if_missed=self._poke)
        worker = Worker(
            self._client,
            task_queue=self._queue,
            workflows=[TaskWorkflow],
            activities=[self._advance],
            build_id="threadwork",  # The default hashes every loaded module, which takes half a second.
            max_concurrent_activities=self._workspace.config.temporal.runs_per_worker,
            max_heartbeat_throttle_interval=BEAT,
            # With no cache, no workflow waits for the one worker that last had it.
            max_cached_workflows=0,
            # Each open poll of a frozen worker swallows one piece of work, until that times out.
            workflow_task_poller_behavior=PollerBehaviorSimpleMaximum(1),
            activity_task_poller_behavior=PollerBehaviorSimpleMaximum(1),
            graceful_shutdown_timeout=timedelta(seconds=grace),
        )
        ticking = asyncio.create_task(self._tick())
        try:
            async with worker:
                try:
                    yield
                finally:
                    self._poke("")
        finally:
            for running in (ticking, *self._running):
                running.cancel()
            await asyncio.gather(*self._running, return_exceptions=True)

    async def _tick(self) -> NoReturn:
        while True:
            self._ticks.append(time.monotonic())
            await asyncio.sleep(BEAT.total_seconds())

    def _poke(self, task: str) -> None:
        for id, poked in self._running.values():
            if task in (id, ""):
                poked.set()

    @activity.defn(name="advance")
    async def _advance(self, task: str) -> None:
        """Advance a task. If Temporal gives up on this, the move under way still hands in its result."""
        if time.monotonic() - self._ticks[0] > TAKEN_OVER_AFTER.total_seconds():
            # This process has just thawed. What came meanwhile has gone to another, which it would shut out.
            raise _again_after(BEAT.total_seconds())
        poked = asyncio.Event()
        running = asyncio.create_task(self._attempt(task, poked, activity.info().attempt))
        self._running[running] = task, poked
        running.add_done_callback(self._running.pop)
        try:
            while not (await asyncio.wait([running], timeout=BEAT.total_seconds()))[0]:
                activity.heartbeat()
        except asyncio.CancelledError:
            log.warning("Task %s is passed on: this worker is ending, or Temporal did not hear from it", task)
            raise _again_after(BEAT.total_seconds()) from None
        if pause := running.result():
            raise _again_after(pause)

    async def _attempt(self, task: str, poked: asyncio.Event, attempt: int) -> float:
        """Advance a task once. Returns the seconds until it should be tried again, or 0."""
        try:
            await advance(self._runtime, task, poked)
        except Exception as error:
            passing = isinstance(error, Unavailable | StorageError)
            pause = backoff(attempt, 2 if passing else 30)
            log.warning("A task: %s; trying again in %g s", error, pause, exc_info=not passing)
            return pause
        return 0


def _again_after(seconds: float) -> ApplicationError:
    """The error that has Temporal try again. It holds no cause, which could quote the task."""
    delay, benign = timedelta(seconds=seconds), ApplicationErrorCategory.BENIGN
    return ApplicationError("The worker's log says why.", next_retry_delay=delay, category=benign)
