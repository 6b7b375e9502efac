"""Cross-signing for the agent's own device, without which some clients withhold their room keys."""

from signedjson.key import decode_signing_key_base64, encode_verify_key_base64, get_verify_key
from signedjson.sign import sign_json
from signedjson.types import SigningKey

from adapters.errors import Refused
from adapters.matrix.homeserver import Homeserver, path
from storage.chat import Json


async def cross_sign(server: Homeserver, device: str, published: Json, seeds: dict[str, str]) -> None:
    """Sign the device, making an identity from `seeds` only if the account has none.

    `published` is what `/keys/query` says about the account. Raises `Refused` if it cannot be signed.
    """
    user = server.user
    device_keys = published["device_keys"][user][device]
    signer = published.get("self_signing_keys", {}).get(user, {}).get("keys", {})
    if signer.keys() & device_keys["signatures"][user].keys():
        return
    master, self_signing = _key(seeds["master"]), _key(seeds["self_signing"])
    if user not in published.get("master_keys", {}):
        identity = {
            "master_key": _described(user, "master", master),
            "self_signing_key": sign_json(_described(user, "self_signing", self_signing), user, master),
        }
        await server.request("POST", path("keys", "device_signing", "upload"), identity)
    elif _public(self_signing) not in signer.values():
        raise Refused("the account already has an identity that was made elsewhere")
    signed = {user: {device: sign_json(device_keys, user, self_signing)}}
    answer = await server.request("POST", path("keys", "signatures", "upload"), signed)
    if failures := answer.get("failures"):
        raise Refused(f"the homeserver refused the signature: {failures}")


def _key(seed: str) -> SigningKey:
    """Decode a cross-signing key, which Matrix names by its public half."""
    return decode_signing_key_base64("ed25519", _public(decode_signing_key_base64("ed25519", "", seed)), seed)


def _public(key: SigningKey) -> str:
    return encode_verify_key_base64(get_verify_key(key))


def _described(user: str, usage: str, key: SigningKey) -> Json:
    return {"user_id": user, "usage": [usage], "keys": {f"ed25519:{_public(key)}": _public(key)}}
