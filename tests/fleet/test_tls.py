"""The development server has no TLS, so it stands behind a front that wants a client certificate."""

import asyncio
import ssl
from contextlib import suppress

import pytest
import trustme
from hpack import Decoder
from hyperframe.frame import Frame, HeadersFrame

PREFACE = 24
"""The bytes with which an HTTP/2 client opens."""


@pytest.fixture
async def front(temporal, tmp_path):
    """Its `[temporal]` table, and the authorization of each request that came through."""
    authority, context, keys = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH), []
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.configure_trust(context)
    context.verify_mode = ssl.CERT_REQUIRED
    context.set_alpn_protocols(["h2"])
    client = authority.issue_cert("threadwork.example.org")
    files = {"ca_file": authority.cert_pem, "cert_file": client.cert_chain_pems[0]}
    files["key_file"] = client.private_key_pem
    for name, content in files.items():
        content.write_to_path(tmp_path / name)

    async def answers(source, sink):
        while data := await source.read(65536):
            sink.write(data)

    async def requests(source, sink):
        sink.write(await source.readexactly(PREFACE))
        decoder = Decoder()
        while True:
            frame, length = Frame.parse_frame_header(memoryview(head := await source.readexactly(9)))
            sink.write(head + (body := await source.readexactly(length)))
            if isinstance(frame, HeadersFrame):
                keys.append(dict(decoder.decode(body)).get("authorization"))

    async def relay(outer, to_outer):
        inner, to_inner = await asyncio.open_connection("127.0.0.1", temporal.port)
        answering = asyncio.create_task(answers(inner, to_outer))
        try:
            with suppress(EOFError, OSError):
                await requests(outer, to_inner)
        finally:
            for close in (answering.cancel, to_inner.close, to_outer.close):
                close()

    server = await asyncio.start_server(relay, "127.0.0.1", 0, ssl=context)
    yield (
        {"address": f"127.0.0.1:{server.sockets[0].getsockname()[1]}"} | {name: name for name in files},
        keys,
    )
    server.close()


async def test_a_fleet_reaches_temporal_with_certificates_and_an_api_key(front, fleet_team):
    table, keys = front
    team = await fleet_team.start(tables={"temporal": table | {"api_key": "a-key-for-temporal"}})
    team.model.will("Hello.")
    await (await team.says("ann", "@helper hi")).sees("Hello.")
    assert set(keys) == {"Bearer a-key-for-temporal"}
