import pytest
from pydantic import ValidationError
from signedjson.key import decode_verify_key_base64
from signedjson.sign import verify_signed_json

from adapters.errors import BadSetting
from adapters.matrix.settings import Settings, check_reference
from tests.platforms.matrix_user import PASSWORD
from tests.waiting import until

BY_PASSWORD = {"access_token": None, "password": PASSWORD}


async def published_keys(chat):
    """The agent's master key, self-signing key and devices, as another person is told them."""
    me = chat.reference("helper")
    keys = await chat.users["ann"].request("POST", "/keys/query", {"device_keys": {me: []}})
    return keys["master_keys"][me], keys["self_signing_keys"].get(me), keys["device_keys"][me]


def verify(signed, signer):
    [public] = signer["keys"].values()
    verify_signed_json(signed, signer["user_id"], decode_verify_key_base64("ed25519", public, public))


@pytest.mark.parametrize(
    ("changes", "key", "fix"),
    [
        ({"access_token": "syt_wrong"}, "access_token", "make a new one"),
        ({"access_token": "syt_wörng"}, "access_token", "make a new one"),
        (BY_PASSWORD | {"password": "wrong"}, "password", "check the password"),
        ({"user_id": "@someone:localhost"}, "user_id", 'write "@helper.'),
    ],
)
async def test_a_wrong_setting_is_named_with_its_fix(running, changes, key, fix):
    with pytest.raises(BadSetting, match=fix) as raised:
        async with running(**changes):
            pass
    assert raised.value.key == key


async def test_an_address_that_is_not_a_homeserver_is_named(chat, running):
    with pytest.raises(BadSetting, match="check the address") as raised:
        async with running(homeserver=f"{chat.proxy.url}/chat"):
            pass
    assert raised.value.key == "homeserver"


@pytest.mark.parametrize(
    ("changes", "fix"),
    [
        ({"password": None}, "either password or access_token"),
        ({"access_token": "token"}, "not both"),
        ({"members": ["example.org"]}, "a pattern such as"),
        ({"user_id": "helper"}, "one full Matrix ID"),
    ],
)
def test_a_table_that_cannot_work_is_refused(changes, fix):
    table = {"homeserver": "https://example.org", "user_id": "@helper:example.org", "password": "secret"}
    with pytest.raises(ValidationError, match=fix):
        Settings(**table | changes)


def test_a_person_is_one_id_and_never_a_pattern():
    assert check_reference("@Ann:example.org:8448") == "@Ann:example.org:8448"
    with pytest.raises(ValueError, match="one full Matrix ID"):
        check_reference("@*:example.org")


async def test_a_password_signs_in_once_on_a_cross_signed_device(chat, host, running):
    async with running(**BY_PASSWORD):
        master, self_signing, devices = await published_keys(chat)
    [device] = devices.values()
    verify(self_signing, master)
    verify(device, self_signing)

    async with running(**BY_PASSWORD):
        assert await published_keys(chat) == (master, self_signing, devices)
    [secrets] = host.folder.glob("*/secrets.json")
    assert (secrets.stat().st_mode & 0o077, secrets.parent.stat().st_mode & 0o077) == (0, 0)


async def test_a_new_token_gets_fresh_keys_signed_by_the_same_identity(chat, running):
    helper = chat.users["helper"]
    async with running():
        master, self_signing, devices = await published_keys(chat)
    old = devices[helper.device]

    await helper.sign_in_again()
    async with running():
        *identity, devices = await published_keys(chat)
    assert identity == [master, self_signing]
    assert set(devices[helper.device]["keys"].values()).isdisjoint(old["keys"].values())
    verify(devices[helper.device], self_signing)


async def test_an_identity_made_elsewhere_is_left_alone(chat, running, caplog):
    helper, public = chat.users["helper"], "B" * 42 + "A"
    theirs = {"user_id": helper.id, "usage": ["master"], "keys": {f"ed25519:{public}": public}}
    await helper.request("POST", "/keys/device_signing/upload", {"master_key": theirs})
    async with running():
        master, self_signing, devices = await published_keys(chat)
    assert (master, self_signing) == (theirs, None)
    assert "not cross-signed" in caplog.text
    assert devices[helper.device]["keys"][f"ed25519:{helper.device}"] in caplog.text


async def test_a_token_revoked_while_running_makes_the_account_unhealthy(chat, agent, room):
    await chat.users["helper"].request("POST", "/logout", {})
    await chat.say("ann", room, "anyone there?")
    assert "token" in await until(lambda: agent.listener.problem)
