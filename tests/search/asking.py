"""Has the scripted model use a tool, and reads what it gets back."""

import json
from itertools import count

from tests.stand_ins.model import call

_numbers = count()


async def result(team, tool, *, at=None, dm=None, **arguments):
    """What the tool gives in a new task: in the team's room, in the room `at`, or in that person's DM."""
    done = f"Done {next(_numbers)}."
    team.model.will(call(tool, **arguments), done)
    thread = await (team.dms(dm, "look") if dm else team.says("ann", "@helper look", room=at))
    await thread.sees(done)
    return team.model.requests[-1].results[0]


def lines(text):
    return [json.loads(line) for line in text.splitlines() if line.startswith("{")]


def threads(text):
    return [line["thread"] for line in lines(text) if "thread" in line]


def indexed(team):
    """Every word that the indexes hold."""
    return str(team.query("SELECT text FROM search_messages UNION ALL SELECT body FROM search_documents"))
