"""Every operation that is served over HTTP."""

from typing import Any

from bot.operations import agents, audit_log, keys, memory, sagas, tokens
from bot.operations.operation import Operation
from bot.operations.tasks import acting, deciding, listing, reading
from bot.operations.triggers import managing
from bot.surfaces.api import external

_TASKS = listing, reading, acting, deciding
OPERATIONS: list[Operation[..., Any]] = [
    each
    for module in (*_TASKS, sagas, managing, agents, memory, tokens, keys, audit_log, external)
    for each in vars(module).values()
    if isinstance(each, Operation) and each.path
]
