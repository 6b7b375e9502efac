"""A model's arguments against a tool's schema."""

import json
import sys

import pytest
from pydantic import ValidationError

from skills.arguments import converted
from skills.declared import declared_tool
from skills.settings import Declared
from tests.stand_ins.model import call

NUMBERS = {"type": "array", "items": {"type": "integer"}}
WORDS = "^([a-zA-Z0-9]+[-_ ]?)*$"
SLOW = "^(a|aa)+$"


def tool_taking(schema):
    parameters = {"properties": {"it": schema}, "$defs": {"numbers": NUMBERS}}
    return declared_tool("job", Declared(description="A job", command=["true"], parameters=parameters))


@pytest.mark.parametrize(
    ("schema", "sent", "meant"),
    [
        ({"type": "integer"}, "3", 3),
        ({"type": "integer"}, "3.0", 3),
        ({"type": "number"}, " -2.5 ", -2.5),
        ({"type": "boolean"}, "false", False),
        ({"type": "boolean"}, "True", True),
        ({"type": ["integer", "null"]}, "null", None),
        ({"enum": [1, 2]}, "2", 2),
        (NUMBERS, "[1, 2]", [1, 2]),
        (NUMBERS, '["1", 2]', [1, 2]),
        ({"$ref": "#/$defs/numbers"}, ["1"], [1]),
        ({"anyOf": [{"allOf": [{"$ref": "#/$defs/numbers"}]}, {"type": "null"}]}, '["1"]', [1]),
        ({"prefixItems": [{"type": "string"}], "items": {"type": "integer"}}, ["1", "1"], ["1", 1]),
        ({"type": "object", "properties": {"a": NUMBERS}}, '{"a": "[1]", "b": "2"}', {"a": [1], "b": "2"}),
        ({"type": "object", "additionalProperties": {"type": "number"}}, {"a": "1"}, {"a": 1}),
    ],
)
def test_a_string_becomes_what_the_schema_says_it_is(schema, sent, meant):
    tool = tool_taking(schema)
    arguments = converted({"it": sent}, tool.schema)
    assert json.dumps(arguments) == json.dumps({"it": meant}) and not tool.complaint(arguments)


@pytest.mark.parametrize(
    ("schema", "sent"),
    [
        ({"type": "string"}, "[1]"),
        ({}, "1"),
        ({"type": ["string", "number"]}, "1.10"),
        ({"anyOf": [{"type": "integer"}, {"minLength": 1}]}, "1"),
        ({"enum": ["1", 1]}, "1"),
        ({"type": "integer"}, "2.5"),
        ({"type": "integer"}, "true"),
        ({"type": "integer"}, "1e23"),
        ({"type": "integer"}, "two"),
        ({"type": "boolean"}, "1"),
        ({"type": "number"}, "NaN"),
        ({"type": "array"}, "[1e999]"),
        ({"type": "array"}, "[" * 190 + "]" * 190),
        ({"type": "array"}, "a, b"),
        ({"$ref": "#/properties/it"}, "1"),
    ],
)
def test_a_string_stays_if_it_may_be_one_or_is_not_plainly_the_other_thing(schema, sent):
    assert converted({"it": sent}, tool_taking(schema).schema) == {"it": sent}


async def test_converted_arguments_are_what_is_shown_stored_and_run(team):
    scale = {
        "description": "Scale services",
        "command": [sys.executable, "-c", "import sys; print(sys.argv[1:])", "{services}", "--to={to}"],
        "parameters": {
            "properties": {"services": {"type": "array"}, "to": {"type": "integer"}},
            "required": ["services"],
        },
    }
    await team.start(tables={"tools": {"scale": scale}}, tools=["*", "scale"])
    team.model.will(
        call("use_tool", name="scale", arguments=json.dumps({"services": '["api", "web"]', "to": "3"})),
        call("write_file", path="n", content="[1]\n2\n"),
        call("read_file", path="n", line="2"),
        "Scaled.",
    )
    thread = await team.says("ann", "@helper scale up")
    card = await thread.card("api web --to=3")
    await team.restart()
    await thread.click("ann", card, "Approve")
    await thread.sees("Scaled.")
    assert team.model.requests[1].results == ["['api', 'web', '--to=3']\n"]
    assert team.model.requests[3].results == ["2\n"]
    assert '"arguments": {"services": ["api", "web"], "to": 3}' in json.dumps(team.model.requests[3].body)


@pytest.mark.timeout(20)
@pytest.mark.parametrize(
    ("schema", "value", "complaint"),
    [
        ({"pattern": WORDS}, "a" * 41 + "!", "does not match"),
        ({"pattern": SLOW}, "a" * 99 + "!", "too long to match"),
        ({"not": {"pattern": SLOW}}, "a" * 99 + "!", "too long to match"),
        ({"pattern": "(?=.*x)a"}, "a" * 500_000, "too long to match"),
        ({"items": {"pattern": SLOW}}, ["a" * 22 + "!"] * 50_000, "too long to match"),
        ({"patternProperties": {SLOW: {}}}, {"a" * 99 + "!": 1}, "too long to match"),
        ({"additionalProperties": False, "patternProperties": {WORDS: {}}}, {"a" * 99 + "!": 1}, "not match"),
        (
            {"unevaluatedProperties": False, "patternProperties": {WORDS: {}}},
            {"a" * 99 + "!": 1},
            "unexpected",
        ),
        ({"pattern": "^[a-z$]+$"}, "a$\n", "does not match"),
        ({"$ref": "#/properties/it"}, 1, "cannot be checked"),
    ],
    ids=range(10),
)
def test_no_schema_holds_the_bot_up_or_lets_a_value_by_unchecked(schema, value, complaint):
    assert complaint in tool_taking(schema).complaint({"it": value})


def test_values_that_fit_their_patterns_pass():
    assert not tool_taking({"pattern": WORDS}).complaint({"it": "release-notes for 2"})
    assert not tool_taking({"pattern": r"^(?!.*\.\.)[\w./$]+\$$"}).complaint({"it": "docs/é$.md$"})
    assert not tool_taking({"items": {"pattern": WORDS}}).complaint({"it": ["a-b"] * 5_000})


def test_a_declared_schema_that_refers_to_nothing_is_refused():
    with pytest.raises(ValidationError, match="#/nowhere leads nowhere"):
        tool_taking({"$ref": "#/nowhere"})
