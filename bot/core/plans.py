"""A graph of subtasks: what is wrong with one, where it stands, and what starts next. Pure."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from storage.record import Child, Use

MOST_NODES = 50
MOST_AT_ONCE = 8
MOST_CHILDREN = 200
"""Of one task in one run."""
DEEPEST = 2

NodeState = Literal["waiting", "working", "done", "failed", "stopped", "skipped"]


class Node(BaseModel):
    model_config = ConfigDict(extra="forbid")

    id: Annotated[str, Field(pattern=r"^[\w-]+$", max_length=40)]
    task: Annotated[str, Field(min_length=1, description="Complete instructions.")]
    agent: Annotated[str, Field(description="By default, you.")] = ""
    needs: Annotated[list[str], Field(description="Nodes whose output it receives.")] = []
    reviews: Annotated[str, Field(description="A node whose work it accepts or sends back.")] = ""
    max_rounds: Annotated[int, Field(ge=1, le=5)] = 3
    max_turns: Annotated[int, Field(ge=1, le=100)] = 20

    @property
    def inputs(self) -> list[str]:
        return list(dict.fromkeys(filter(None, [*self.needs, self.reviews])))


class Plan(BaseModel):
    nodes: list[Node]
    on_failure: Literal["continue", "stop", "abort"] = "continue"
    mode: Literal["graph", "wave"] = "graph"

    @classmethod
    def of(cls, use: Use) -> "Plan":
        return cls.model_validate(use.plan)

    def node(self, id: str) -> Node:
        return next(node for node in self.nodes if node.id == id)

    def awaited_by(self, node: Node) -> list[str]:
        """The subtasks that this one waits for: its inputs, and the reviews that must accept them."""
        gates = [it.id for it in self.nodes if it.reviews in node.inputs and it.reviews != node.reviews]
        return [*node.inputs, *gates]

    def flaw(self, agents: Sequence[str]) -> str | None:
        ids = Counter(node.id for node in self.nodes)
        if (twice := ids.most_common(1)[0])[1] > 1:
            return f"Two nodes are called {twice[0]}."
        for node in self.nodes:
            if unknown := [id for id in node.inputs if id not in ids]:
                return f"{node.id} needs {unknown[0]}, which is not in the plan."
            if node.agent and node.agent not in agents:
                return f"{node.agent} is not an agent that may work here. Choose from {', '.join(agents)}."
        try:
            TopologicalSorter({node.id: self.awaited_by(node) for node in self.nodes}).prepare()
        except CycleError as error:
            return f"The plan has a cycle: {' → '.join(error.args[1])}. (Reviewed work waits for its review.)"
        return None


@dataclass
class Standing:
    node: Node
    state: NodeState = "waiting"
    child: Child | None = None
    """Its latest attempt."""
    rounds: int = 0
    output: str = ""
    feedback: str = ""
    left_behind: bool = False
    """Its call ended while it was at work, as in a branch from the middle of a plan."""

    @property
    def shown(self) -> NodeState | Literal["unfinished"]:
        """Its state for people to read. The plan itself takes a subtask that was stopped as a failure."""
        returned = self.child and self.child.returned
        if self.state == "failed" and returned and returned.ending == "stopped":
            return "stopped"
        return "unfinished" if self.left_behind else self.state


def standings(plan: Plan, use: Use) -> dict[str, Standing]:
    nodes = {node.id: Standing(node) for node in plan.nodes}
    events = [(child.spawned.seq, child) for child in use.children]
    events += [(child.returned.seq, child) for child in use.children if child.returned]
    for seq, child in sorted(events, key=lambda event: event[0]):
        it = nodes[child.spawned.node]
        if seq == child.spawned.seq:
            it.state, it.child, it.rounds = "working", child, it.rounds + 1
        elif child.returned:
            it.output = child.returned.text
            finished = child.returned.ending == "finished"
            it.state = "done" if finished else "stopped" if child.halted else "failed"
            if it.state == "done" and it.node.reviews:
                _take_verdict(it, nodes)
    awaited = {node.id: plan.awaited_by(node) for node in plan.nodes}
    for id in TopologicalSorter(awaited).static_order():
        blocked = any(nodes[other].state in ("failed", "stopped", "skipped") for other in awaited[id])
        if nodes[id].state == "waiting" and (blocked or use.result):
            nodes[id].state = "skipped"
        nodes[id].left_behind = nodes[id].state == "working" and bool(use.result)
    return nodes


def _take_verdict(review: Standing, nodes: dict[str, Standing]) -> None:
    """Apply a review. Anything short of a clear ACCEPT sends the work back, along with all its reviews."""
    if review.output.lstrip("*_#` \n").upper().startswith("ACCEPT"):
        return
    if review.rounds >= review.node.max_rounds:
        review.state = "failed"
        return
    work = nodes[review.node.reviews]
    work.state, work.feedback = "waiting", review.output
    for other in nodes.values():
        if other.node.reviews == work.node.id and other.state == "done":
            other.state = "waiting"


def ready(plan: Plan, nodes: dict[str, Standing]) -> list[Node]:
    """The subtasks that can start. Reviews of one piece of work take turns, so none judges a stale one."""
    working = [it.node for it in nodes.values() if it.state == "working"]
    failed = any(it.state == "failed" for it in nodes.values())
    if (failed and plan.on_failure != "continue") or (working and plan.mode == "wave"):
        return []
    starting: list[Node] = []
    for it in nodes.values():
        free = not it.node.reviews or all(other.reviews != it.node.reviews for other in working + starting)
        can_start = it.state == "waiting" and free
        if can_start and all(nodes[id].state == "done" for id in plan.awaited_by(it.node)):
            starting.append(it.node)
    return starting[: max(0, MOST_AT_ONCE - len(working))]
