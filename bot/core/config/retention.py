"""The `[retention]` table."""

from typing import Annotated

from pydantic import Field

from storage.settings import Table

Days = Annotated[int, Field(ge=1, le=36_500)]


class Retention(Table):
    task_days: Days | None = None
    """A task that has ended is deleted, with its files, after this many days without a new step."""
    audit_days: Days | None = None
    """An entry in the audit log is deleted after this many days. Nothing else ever deletes one."""
