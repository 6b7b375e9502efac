"""Every operation that is served over HTTP."""

from typing import Any

from bot.operations import agents, audit_log, keys, memory, sagas, tokens
from bot.operations.operation import Operation
from bot.operations.triggers import managing
from bot.surfaces.api import external, tasks

OPERATIONS: list[Operation[..., Any]] = [
    each
    for module in (tasks, sagas, managing, agents, memory, tokens, keys, audit_log, external)
    for each in vars(module).values()
    if isinstance(each, Operation) and each.path
]
