"""End-to-end encryption for one device, on nio's Olm machine."""

import asyncio
import logging
from collections import defaultdict, deque
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import quote, unquote
from uuid import uuid4

import nio
from nio import Api
from nio.crypto import Olm
from nio.event_builders import DummyMessage
from nio.store import SqliteStore

from adapters.matrix.homeserver import Homeserver
from storage.chat import Json

log = logging.getLogger(__name__)
T = TypeVar("T")

LATE_KEY_SECONDS = 2.0
ONE_TIME_KEY = "signed_curve25519"

# nio's store blocks, and binds shared classes to its database on each call: one thread serves all accounts.
_STORE_THREAD = ThreadPoolExecutor(1, "matrix-keys")


async def _stored(work: Callable[..., T], *args: Any) -> T:
    return await asyncio.get_running_loop().run_in_executor(_STORE_THREAD, work, *args)


def _load(folder: Path, user: str, device: str) -> Any:
    """Load a device's keys. A new one starts with earlier ones' room keys, to read old messages."""
    file = folder / f"{quote(device, safe='')}.keys"
    earlier = [] if file.exists() else list(folder.glob("*.keys"))
    olm = Olm(user, device, SqliteStore(user, device, str(folder), database_name=file.name))
    for old in earlier:
        store = SqliteStore(user, unquote(old.stem), str(folder), database_name=old.name)
        with olm.store.database.atomic():
            for session in store.load_inbound_group_sessions():
                olm.inbound_group_store.add(session)
                olm.save_inbound_group_session(session)
        store.database.close()
    return olm


class Keys:
    def __init__(self, server: Homeserver, olm: Any) -> None:
        self._server, self._olm = server, olm
        self.device: str = olm.device_id
        self.fingerprint: str = olm.account.identity_keys["ed25519"]
        self._current: set[str] = set()
        """The people whose devices have not changed since we asked for them."""
        self._changes = 0
        self._sharing: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._arrival = asyncio.Condition()
        self._given_up: deque[str] = deque(maxlen=1000)

    @classmethod
    async def load(cls, server: Homeserver, folder: Path, device: str) -> "Keys":
        return cls(server, await _stored(_load, folder, server.user, device))

    async def close(self) -> None:
        await _stored(self._olm.store.database.close)

    async def publish(self) -> None:
        """Make these the device's keys on the homeserver, in place of any others."""
        # Nobody holds the other half of a one-time key that is left there, and ours would reuse its id.
        while left := (await self._claim({self._server.user: [self.device]})).get(self._server.user):
            if all(key.get("fallback") for key in left.get(self.device, {}).values()):
                break
        self._olm.account.shared = False
        await self._upload()

    async def _upload(self) -> None:
        keys = await _stored(self._olm.share_keys)
        # Saved first, or a crash would leave keys on the homeserver that we do not have.
        await _stored(self._olm.save_account)
        counts = (await self._server.call(Api.keys_upload, keys))["one_time_key_counts"]
        await _stored(self._olm.handle_response, nio.KeysUploadResponse(0, counts.get(ONE_TIME_KEY, 0)))

    async def _claim(self, devices: dict[str, list[str]]) -> Json:
        claimed: Json = (await self._server.call(Api.keys_claim, devices))["one_time_keys"]
        return claimed

    async def _open_sessions(self, devices: dict[str, list[str]]) -> None:
        await _stored(self._olm.handle_response, nio.KeysClaimResponse(await self._claim(devices), {}))

    async def receive(self, sync: Json) -> bool:
        """Save the keys in a sync response, and say whether any room keys came.

        The homeserver deletes them once it sees the next cursor, so this comes before that is committed.
        """
        if changed := {user for users in sync.get("device_lists", {}).values() for user in users}:
            self._current -= changed
            self._changes += 1
        # A count of zero may be left out.
        self._olm.uploaded_key_count = sync.get("device_one_time_keys_count", {}).get(ONE_TIME_KEY, 0)
        sent = sync.get("to_device", {}).get("events", [])
        events = [event for event in sent if event.get("type") == "m.room.encrypted"]
        room_keys = await _stored(self._take, events) if events else False
        if not room_keys:
            return False
        async with self._arrival:
            self._arrival.notify_all()
        return True

    def _take(self, events: list[Json]) -> bool:
        # Each message opens only once, so its room key must commit together with the ratchet's step.
        with self._olm.store.database.atomic():
            opened = [self._open(event) for event in events]
            self._olm.save_account()
        return any(isinstance(event, nio.RoomKeyEvent) for event in opened)

    def _open(self, event: Json) -> Any:
        try:
            return self._olm.handle_to_device_event(nio.ToDeviceEvent.parse_event(event))
        except (ValueError, TypeError, KeyError, AssertionError) as error:
            log.warning("Skipped a key from %s that could not be opened: %r", event.get("sender"), error)
            return None

    async def maintain(self) -> None:
        """Top up one-time keys, and start afresh with any device whose messages no longer open."""
        if self._olm.should_upload_keys:
            await self._upload()
        if self._olm.wedged_devices:
            await self._open_sessions(await _stored(self._olm.get_users_for_key_claiming))
            await _stored(self._olm.wedged_devices.clear)
        while self._olm.outgoing_to_device_messages:
            # The rest are requests for room keys, whose answers nio would not accept.
            if isinstance(message := self._olm.outgoing_to_device_messages.pop(), DummyMessage):
                await self._server.call(Api.to_device, message.type, message.as_dict(), uuid4())

    async def decrypt(self, room: str, event: Json, *, patiently: bool = False) -> Json | None:
        """The event in the clear, with empty content if it is malformed. None if its key is missing."""
        if event["type"] != "m.room.encrypted" or not event["content"]:
            return event
        clear = await _stored(self._decrypt, room, event)
        if clear is None and patiently and (session := event["content"]["session_id"]) not in self._given_up:
            with suppress(TimeoutError):
                async with asyncio.timeout(LATE_KEY_SECONDS), self._arrival:
                    while (clear := await _stored(self._decrypt, room, event)) is None:
                        await self._arrival.wait()
            self._given_up.append(session)
        return clear

    def _decrypt(self, room: str, event: Json) -> Json | None:
        sealed = nio.MegolmEvent.from_dict(dict(event))
        if not (isinstance(sealed, nio.MegolmEvent) and sealed.sender_key and sealed.session_id):
            return event | {"content": {}}
        if (opened := self._olm.decrypt_event(sealed, room)) is None:
            return None
        if isinstance(opened, nio.UnknownBadEvent):
            return event | {"content": {}}
        # The homeserver threads by the relation that it can see, so that one counts.
        relation = {"m.relates_to": event["content"].get("m.relates_to")}
        return event | {"type": opened.source["type"], "content": opened.source["content"] | relation}

    async def has_devices(self, user: str) -> bool:
        """Whether this person could read an encrypted room."""
        return bool((await self._server.call(Api.keys_query, [user]))["device_keys"].get(user))

    async def encrypt(self, room: str, readers: Iterable[str], kind: str, content: Json) -> Json:
        """The content of an `m.room.encrypted` event, once every reader's device has been sent its key."""
        users = list(readers)
        async with self._sharing[room]:
            await self._learn_devices(set(users) - self._current)
            if newcomers := await _stored(self._prepare, room, users):
                await self._share(room, users, newcomers)
            sealed: Json = await _stored(self._olm.group_encrypt, room, {"type": kind, "content": content})
        return sealed

    async def _learn_devices(self, users: set[str]) -> None:
        if users:
            changes = self._changes
            devices = (await self._server.call(Api.keys_query, users))["device_keys"]
            await _stored(self._olm.handle_response, nio.KeysQueryResponse(devices, {}))
            if changes == self._changes:
                self._current |= set(devices)

    def _prepare(self, room: str, users: list[str]) -> set[tuple[str, str]]:
        """Change the room's key if it is old or someone who has it is gone. Returns who still needs it."""
        olm = self._olm
        devices = {(user, each.id) for user in users for each in olm.device_store.active_user_devices(user)}
        session = olm.outbound_group_sessions.get(room)
        if session is None or session.expired or session.users_shared_with - devices:
            olm.create_outbound_group_session(room)
            session = olm.outbound_group_sessions[room]
        newcomers: set[tuple[str, str]] = devices - session.users_shared_with - session.users_ignored
        session.shared = not newcomers
        return newcomers

    async def _share(self, room: str, users: list[str], newcomers: set[tuple[str, str]]) -> None:
        if strangers := await _stored(self._olm.get_missing_sessions, users):
            await self._open_sessions(strangers)
        session = self._olm.outbound_group_sessions[room]
        batches = self._olm.share_group_session_parallel(room, users, ignore_unverified_devices=True)
        for devices, messages in await _stored(lambda: list(batches)):
            try:
                await self._server.call(Api.to_device, "m.room.encrypted", messages, uuid4())
            except BaseException:
                # Nobody knows who has this key now, so it is never used again.
                del self._olm.outbound_group_sessions[room]
                raise
            session.users_shared_with |= devices
        # A device that has run out of one-time keys must not hold up the room.
        session.users_ignored |= newcomers - session.users_shared_with
        session.shared = True
