"""The Temporal workflow of one task. It holds an id and a flag, and ends when the task waits."""

from datetime import timedelta

from temporalio import workflow
from temporalio.common import RetryPolicy

TAKEN_OVER_AFTER = timedelta(seconds=3)


@workflow.defn(name="task", sandboxed=False)
class TaskWorkflow:
    def __init__(self) -> None:
        self._woken = True

    @workflow.signal
    def wake(self) -> None:
        self._woken = True

    @workflow.run
    async def run(self, task: str) -> None:
        while self._woken:
            if workflow.info().is_continue_as_new_suggested():
                workflow.continue_as_new(task)
            self._woken = False
            await workflow.execute_activity(
                "advance",
                task,
                start_to_close_timeout=timedelta(days=7),
                heartbeat_timeout=TAKEN_OVER_AFTER,
                retry_policy=RetryPolicy(timedelta(milliseconds=100), backoff_coefficient=1),
            )
