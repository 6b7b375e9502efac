"""A doubt that arises in one subtask holds up the same call in another, however far that has come."""

from dataclasses import replace

from bot.core.config.schema import Agent
from bot.engine.run.decide import decide
from bot.engine.run.moves import Inspect, Perform, Rules
from gate.policy import Policy
from skills.tool import Tool
from tests.gate.cast import CALL, record


def test_a_call_that_its_tool_found_harmless_asks_first_if_it_has_been_put_in_doubt_meanwhile():
    async def no(context, arguments):
        return False

    tool, run = Tool(CALL.tool, "", {"type": "object"}, "write", str, no, asks=no), record()
    rules = Rules("a1", Agent(), {tool.name: tool}, Policy("helper"), now=0, seen={CALL.id: None})
    assert isinstance(decide(run, rules), Perform)

    use = run.uses[CALL.id]
    assert decide(run, replace(rules, doubted={use.signature})) == Inspect([use], gated=frozenset({CALL.id}))
