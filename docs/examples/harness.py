"""A harness for an external agent, on the standard library alone.

    AGENT_TOKEN=... python harness.py http://127.0.0.1:8477 helper

In place of a model, `think` takes a message such as `run read_file {"path": "notes.md"}` for a tool call.
"""

import json
import os
import re
import sys
import time
import urllib.error
import urllib.request

URL, AGENT = sys.argv[1:3]


def think(system, tools, conversation):
    """Put your own model here. Returns a sentence, and a tool call or None."""
    last = conversation[-1]
    if orders := re.findall(r"<message>(.*?)</message>", last["text"]):
        if order := re.search(r"run (\w+) (\{.*\})", json.loads(orders[-1])["text"]):
            return f"Running {order[1]}.", {"tool": order[1], "arguments": json.loads(order[2])}
        return "Say `run TOOL {ARGUMENTS}`.", None
    return f"The tool said: {last['results'][0]['text']}", None


def post(path, token, **body):
    """Every request is safe to send again, so a restart of the bot costs only time."""
    headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
    request = urllib.request.Request(f"{URL}/api/{path}", json.dumps(body).encode(), headers)
    for attempt in range(10):
        try:
            with urllib.request.urlopen(request, timeout=90) as response:
                return json.load(response)
        except urllib.error.HTTPError as error:
            if error.code == 401 and path.startswith("harness/"):
                return {"state": "lost", "seen": 0}
            if error.code < 500:
                sys.exit(json.load(error)["error"])
        except OSError:
            pass
        time.sleep(min(0.25 * 2**attempt, 30))
    sys.exit(f"{URL} does not answer.")


def work(claim):
    conversation, turn = claim["conversation"], {"state": "go on", "seen": claim["seen"]}
    while turn["state"] in ("go on", "corrected"):
        text, call = think(claim["system"], claim["tools"], conversation)
        seen = turn["seen"]
        path, body = (
            ("tool", {"id": f"call-{seen}", "reason": text, **call}) if call else ("finish", {"text": text})
        )
        while (turn := post(f"harness/{path}", claim["token"], seen=seen, **body))["state"] == "busy":
            pass
        if turn["state"] == "corrected":
            conversation = turn["conversation"]
        elif turn["state"] == "go on":
            conversation += [
                {"role": "assistant", "text": text, "calls": [{"id": body["id"], **call}], "results": []},
                {"role": "user", "text": "", "calls": [], "results": [turn["result"]]},
            ]


while True:
    if claim := post(f"agents/{AGENT}/claim", os.environ["AGENT_TOKEN"]):
        work(claim)
