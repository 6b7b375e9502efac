"""Running a command where it can reach one folder, the system's programs and the hosts that it is given."""

from skills.sandbox.choice import sandbox_in_use, sandbox_problem
from skills.sandbox.running import path_inside, run_sandboxed, run_unconfined

__all__ = ["path_inside", "run_sandboxed", "run_unconfined", "sandbox_in_use", "sandbox_problem"]
