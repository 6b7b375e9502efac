"""Every operation that is served over HTTP."""

from typing import Any

from bot.surfaces.api import admin, agents, external, people, sagas, tasks, triggers
from bot.surfaces.api.operation import Operation

OPERATIONS: list[Operation[..., Any]] = [
    each
    for module in (tasks, sagas, triggers, agents, people, admin, external)
    for each in vars(module).values()
    if isinstance(each, Operation) and each.path
]
