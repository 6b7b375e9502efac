"""One account on Synapse with its own nio client. It shares no code with the adapter."""

import asyncio
import hmac
import json
from contextlib import asynccontextmanager
from unittest.mock import patch
from urllib.parse import quote, urlencode
from uuid import uuid4

import nio
from nio.crypto import DeviceStore, GroupSessionStore, SessionStore
from nio.crypto.attachments import decrypt_attachment, encrypt_attachment

from tests.platforms.synapse import REGISTRATION_SECRET, SERVER_NAME

PASSWORD = "correct-horse-battery"
CLIENT = "/_matrix/client/v3"


class MatrixError(Exception):
    def __init__(self, status, answer):
        super().__init__(status, answer)
        self.status, self.code = status, answer.get("errcode")


class KeysInMemory:
    """A nio store that saves nothing and trusts every device.

    nio's own stores rebind shared classes on each call, which would race with an adapter's thread.
    """

    load_sessions, load_inbound_group_sessions, load_device_keys = (
        SessionStore,
        GroupSessionStore,
        DeviceStore,
    )
    load_outgoing_key_requests, load_encrypted_rooms = dict, set

    def __init__(self, *_):
        pass

    def is_device_ignored(self, device):
        return True

    def __getattr__(self, name):
        return lambda *_: None


class User:
    def __init__(self, url, localpart, name):
        self.localpart, self.name, self.id = localpart, name, f"@{localpart}:{SERVER_NAME}"
        config = nio.AsyncClientConfig(store=KeysInMemory, max_timeouts=0)
        self.client = nio.AsyncClient(url, self.id, store_path="unused", config=config)
        self.token = self.device = None
        self.lock = asyncio.Lock()

    async def request(self, method, path, body=None, **query):
        headers = {"Authorization": f"Bearer {self.token}"} if self.token else {}
        data = body if body is None or isinstance(body, bytes) else json.dumps(body)
        path = quote(path if path.startswith("/_") else CLIENT + path) + f"?{urlencode(query)}"
        async with await self.client.send(method, path, data, headers) as response:
            content = await response.read()
        if not response.ok:
            raise MatrixError(response.status, json.loads(content))
        return content if "/download/" in path else json.loads(content)

    async def register(self, *, admin=False):
        path = "/_synapse/admin/v1/register"
        nonce = (await self.request("GET", path))["nonce"]
        signed = "\0".join([nonce, self.localpart, PASSWORD, "admin" if admin else "notadmin"]).encode()
        mac = hmac.new(REGISTRATION_SECRET.encode(), signed, "sha1").hexdigest()
        body = {"username": self.localpart, "displayname": self.name, "password": PASSWORD, "admin": admin}
        session = await self.request("POST", path, body | {"nonce": nonce, "mac": mac})
        self.token, self.device = session["access_token"], session["device_id"]

    async def sign_in_again(self):
        """Take a new token, on a new device."""
        who = {"type": "m.id.user", "user": self.id}
        body = {"type": "m.login.password", "identifier": who, "password": PASSWORD}
        session = await self.request("POST", "/login", body)
        self.token, self.device = session["access_token"], session["device_id"]

    async def start_encrypting(self):
        self.client.restore_login(self.id, self.device, self.token)
        assert isinstance(await self.client.keys_upload(), nio.KeysUploadResponse)

    async def sync(self):
        self.client.user_id, self.client.access_token = self.id, self.token
        async with self.lock:
            response = await self.client.sync(sync_filter={"room": {"timeline": {"limit": 1}}})
        assert isinstance(response, nio.SyncResponse), response

    async def send(self, room, content, kind="m.room.message"):
        """Encrypted if the room is, and patient with a rate limit, as a client would be."""
        self.client.access_token = self.token
        if self.client.olm:
            await self.sync()
        async with self.lock:
            if self.client.olm:
                self.client.olm.add_changed_users(set(self.client.rooms[room].users))
                await self.client.keys_query()
            response = await self.client.room_send(room, kind, content)
        assert isinstance(response, nio.RoomSendResponse), response
        return response.event_id

    @asynccontextmanager
    async def holding_back_keys(self):
        """Room keys are sent only at the end, as when they take a slower way than the messages."""
        send, held = self.client._send, []

        async def all_but_keys(kind, method, path, data=None, *args, **options):
            if "/sendToDevice/" not in path:
                return await send(kind, method, path, data, *args, **options)
            held.append(json.loads(data))
            return kind(*options["response_data"])

        with patch.object(self.client, "_send", all_but_keys):
            yield
        for keys in held:
            await self.request("PUT", f"/sendToDevice/m.room.encrypted/{uuid4()}", keys)

    async def send_as_is(self, room, content, kind="m.room.message"):
        return (await self.request("PUT", f"/rooms/{room}/send/{kind}/{uuid4()}", content))["event_id"]

    async def redact(self, room, event):
        await self.request("PUT", f"/rooms/{room}/redact/{event}/{uuid4()}", {})

    async def events(self, room):
        """The room's timeline as the server has it, oldest first."""
        events, query = [], {"dir": "b", "limit": 500}
        while True:
            page = await self.request("GET", f"/rooms/{room}/messages", **query)
            events += page["chunk"]
            if "end" not in page or (events and events[-1]["type"] == "m.room.create"):
                return events[::-1]
            query["from"] = page["end"]

    async def decrypted(self, event):
        """The content of an event, or None if it cannot be read."""
        if event["type"] != "m.room.encrypted":
            return event["content"]
        parsed = nio.Event.parse_event(event)
        if not (isinstance(parsed, nio.MegolmEvent) and self.client.olm):
            return None
        if not (clear := self.client.olm.decrypt_event(parsed)):
            await self.sync()
            clear = self.client.olm.decrypt_event(parsed)
        return clear and clear.source["content"]

    async def upload(self, data):
        """The part of a message that points to a new file."""
        data, keys = encrypt_attachment(data) if self.client.olm else (data, None)
        url = (await self.request("POST", "/_matrix/media/v3/upload", data))["content_uri"]
        return {"file": keys | {"url": url}} if keys else {"url": url}

    async def download(self, content):
        file = content.get("file")
        media = (file or content)["url"].removeprefix("mxc://")
        data = await self.request("GET", f"/_matrix/client/v1/media/download/{media}")
        return (
            decrypt_attachment(data, file["key"]["k"], file["hashes"]["sha256"], file["iv"]) if file else data
        )
