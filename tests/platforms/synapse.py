"""A real Synapse on loopback."""

import json
import subprocess
import sys
import time
from contextlib import contextmanager
from dataclasses import dataclass
from http.client import HTTPConnection
from pathlib import Path

from tests.ops import free_port

SERVER_NAME = "localhost"
REGISTRATION_SECRET = "test-only"
UNLIMITED = {"per_second": 1000, "burst_count": 1000}


@dataclass(frozen=True)
class Synapse:
    url: str


@contextmanager
def running_synapse(folder, *, rate_limits=False):
    """With `rate_limits`, messages are held to Synapse's default of 0.2 a second after a burst of 10."""
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    port = free_port()
    (folder / "signing.key").write_text(f"ed25519 test {'A' * 43}\n")
    (folder / "log.yaml").write_text(json.dumps({"version": 1, "root": {"level": "ERROR"}}))
    (folder / "homeserver.yaml").write_text(json.dumps(_config(port, rate_limits)))
    command = [sys.executable, "-m", "synapse.app.homeserver", "-c", "homeserver.yaml"]
    with (folder / "synapse.log").open("w") as log:
        process = subprocess.Popen(command, cwd=folder, stdout=log, stderr=log)
    try:
        deadline = time.monotonic() + 90
        while not _healthy(port):
            starting = process.poll() is None and time.monotonic() < deadline
            assert starting, f"Synapse did not start:\n{(folder / 'synapse.log').read_text()}"
            time.sleep(0.05)
        yield Synapse(f"http://127.0.0.1:{port}")
    finally:
        process.kill()
        process.wait()


def _config(port, rate_limits):
    resources = [{"names": ["client", "media"], "compress": False}]
    return {
        "server_name": SERVER_NAME,
        "listeners": [
            {"port": port, "bind_addresses": ["127.0.0.1"], "type": "http", "resources": resources}
        ],
        "database": {"name": "sqlite3", "args": {"database": ":memory:"}},
        "signing_key_path": "signing.key",
        "log_config": "log.yaml",
        "media_store_path": "media",
        "max_upload_size": "10M",
        "report_stats": False,
        "trusted_key_servers": [],
        "federation_domain_whitelist": [],
        "registration_shared_secret": REGISTRATION_SECRET,
        "macaroon_secret_key": "test-only",
        "bcrypt_rounds": 4,
        "default_room_version": "12",
        "presence": {"enabled": False},
        # Work that no test looks at.
        "stats": {"enabled": False},
        "enable_search": False,
        "update_user_directory_from_worker": "nobody",
        "gc_thresholds": [100_000, 50, 50],
        "rc_registration": UNLIMITED,
        "rc_room_creation": UNLIMITED,
        "rc_login": dict.fromkeys(("address", "account", "failed_attempts"), UNLIMITED),
        "rc_joins": {"local": UNLIMITED},
        "rc_joins_per_room": UNLIMITED,
        "rc_invites": dict.fromkeys(("per_room", "per_user", "per_issuer"), UNLIMITED),
        **({} if rate_limits else {"rc_message": UNLIMITED}),
    }


def _healthy(port):
    connection = HTTPConnection("127.0.0.1", port, timeout=5)
    try:
        connection.request("GET", "/health")
        return connection.getresponse().status == 200
    except OSError:
        return False
    finally:
        connection.close()
