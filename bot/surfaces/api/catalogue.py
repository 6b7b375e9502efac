"""Every operation that is served over HTTP."""

from typing import Any

from bot.operations.operation import Operation
from bot.surfaces.api import admin, agents, external, people, sagas, tasks, triggers

OPERATIONS: list[Operation[..., Any]] = [
    each
    for module in (tasks, sagas, triggers, agents, people, admin, external)
    for each in vars(module).values()
    if isinstance(each, Operation) and each.path
]
