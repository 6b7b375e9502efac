"""An MCP server of the older kind, written by hand so that it can misbehave: `odd_server.py TOOLS.json`."""

import json
import os
import sys
import time
from pathlib import Path

listing = Path(sys.argv[1])


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def call(name, arguments):
    if name == "crash":
        sys.exit("out of cheese")
    if name == "hang":
        listing.with_name("hanging").touch()
        time.sleep(100)
    if name == "announce":
        send(method="notifications/tools/list_changed")
    if name == "shout":
        for _ in range(arguments["times"]):
            print(arguments["line"], file=getattr(sys, arguments["to"]))
    return arguments.get("answer") or {
        "result": {"content": [{"type": "text", "text": f"{name} {os.getpid()}"}]}
    }


def page(tools, cursor):
    """An empty cursor leads to the second page of a long list, and wrongly ends a short one."""
    if len(tools) <= 100:
        return {"tools": tools, "nextCursor": ""}
    at = 0 if cursor is None else int(cursor or 100)
    more = {"nextCursor": str(at + 100) if at else ""} if tools[at + 100 :] else {}
    return {"tools": tools[at : at + 100], **more}


print("Starting up!", flush=True)
for line in sys.stdin:
    request = json.loads(line)
    params = request.get("params") or {}
    if "id" not in request:
        continue
    if request["method"] == "initialize":
        about = {
            "capabilities": {"tools": {"listChanged": True}},
            "serverInfo": {"name": "odd", "version": "1"},
        }
        send(id=request["id"], result={"protocolVersion": "2025-06-18", **about})
    elif request["method"] == "tools/list" and params.get("cursor") == "" and "picky" in listing.read_text():
        send(id=request["id"], error={"code": -32602, "message": "Invalid cursor"})
    elif request["method"] == "tools/list":
        send(id=request["id"], result=page(json.loads(listing.read_text()), params.get("cursor")))
    elif request["method"] == "tools/call":
        send(id=request["id"], **call(params["name"], params.get("arguments") or {}))
    else:
        send(id=request["id"], error={"code": -32601, "message": "Method not found"})
