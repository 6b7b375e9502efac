"""What makes an unsigned callback believable: our seal on the button, and the server's on the click."""

import hmac
import json
import secrets
from base64 import b64decode
from dataclasses import dataclass
from pathlib import Path

from adapters.files import write_secret
from storage.chat import Json


class Forged(Exception):
    pass


class Seal:
    """Claims that can be read by anyone and changed by nobody, good for one purpose only."""

    def __init__(self, folder: Path) -> None:
        path = folder / "callback.key"
        if not path.exists():
            write_secret(path, secrets.token_bytes(32))
        self._key = path.read_bytes()

    def close(self, purpose: str, claims: Json) -> str:
        text = json.dumps(claims)
        return f"{self._code(purpose, text)}.{text}"

    def open(self, purpose: str, sealed: str) -> Json:
        code, _, text = sealed.partition(".")
        if not hmac.compare_digest(code.encode(), self._code(purpose, text).encode()):
            raise Forged("its seal is not ours")
        return dict(json.loads(text))

    def _code(self, purpose: str, text: str) -> str:
        return hmac.new(self._key, f"{purpose}:{text}".encode(), "sha256").hexdigest()


@dataclass(frozen=True, slots=True)
class Trigger:
    """One click, as the server vouches for it."""

    id: str
    user: str
    at: int


def verify_trigger(trigger_id: str, public_key: str) -> Trigger:
    """Check a trigger id against the key that the server publishes.

    It is `id:user:time:signature` in base64. Newer servers sign further fields before the signature.
    """
    # These take 9 MB, which can wait for the first click.
    from cryptography.exceptions import InvalidSignature
    from cryptography.hazmat.primitives.asymmetric import ec
    from cryptography.hazmat.primitives.hashes import SHA256
    from cryptography.hazmat.primitives.serialization import load_der_public_key

    key = load_der_public_key(b64decode(public_key))
    if not isinstance(key, ec.EllipticCurvePublicKey):
        raise Forged("the server's signing key is of an unknown kind")
    signed, _, signature = b64decode(trigger_id).decode().rpartition(":")
    try:
        key.verify(b64decode(signature), f"{signed}:".encode(), ec.ECDSA(SHA256()))
    except InvalidSignature:
        raise Forged("Mattermost did not sign its trigger") from None
    click, user, *rest = signed.split(":")
    [at, *_] = filter(str.isdecimal, rest)
    return Trigger(click, user, int(at))
