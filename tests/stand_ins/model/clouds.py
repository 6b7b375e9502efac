"""The Messages API as Bedrock and Vertex serve it: the model is in the path, and the version in the body."""

import json
import re
import struct
from base64 import b64encode
from zlib import crc32

from tests.stand_ins.model import anthropic


def _read(body):
    assert body["anthropic_version"], "anthropic_version: Field required"
    for key in ("model", "cache_control"):
        assert key not in body, f"{key}: Extra inputs are not permitted"
    return anthropic.read({"stream": True} | {key: body[key] for key in body.keys() - {"anthropic_version"}})


class Vertex:
    Stream, error, read = anthropic.Stream, anthropic.error, _read


def frame(payload, kind="event", name="chunk"):
    """One message in AWS's event stream encoding."""
    fields = {":message-type": kind, f":{kind}-type": name, ":content-type": "application/json"}
    headers = b"".join(
        struct.pack(f">B{len(key)}sBH{len(value)}s", len(key), key.encode(), 7, len(value), value.encode())
        for key, value in fields.items()
    )
    rest = headers + json.dumps(payload).encode()
    lengths = struct.pack(">II", 16 + len(rest), len(headers))
    message = lengths + struct.pack(">I", crc32(lengths)) + rest
    return message + struct.pack(">I", crc32(message))


def _frames(events):
    return b"".join(frame({"bytes": b64encode(data).decode()}) for data in re.findall(rb"data: (.*)", events))


class Bedrock:
    class Stream(anthropic.Stream):
        def text(self, text):
            return _frames(super().text(text))

        def finish(self, reply):
            return _frames(super().finish(reply))

    def error(message):
        return {"message": message}

    def read(body):
        assert "stream" not in body, "stream: Extra inputs are not permitted"
        return _read(body)
