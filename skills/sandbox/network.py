"""What a command's programs need in order to use the proxy: its address, and the authorities to trust."""

import os
import re
import ssl
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import NamedTemporaryFile

from skills.sandbox.interface import PROXY_PORT

_PROXIES = ("http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY")
_BUNDLES = ("SSL_CERT_FILE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE")
_SYSTEM_BUNDLES = ("/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt")
_CERTIFICATE = re.compile(rb"-----BEGIN CERTIFICATE-----[^-]*-----END CERTIFICATE-----")


def variables(allowed_hosts: Sequence[str], bundle: Path) -> dict[str, str]:
    """A loopback name means a server that the command started, unless it is among the allowed hosts."""
    listed = {host.partition(":")[0] for host in allowed_hosts}
    direct = ",".join(name for name in ("localhost", "127.0.0.1") if name not in listed)
    return (
        dict.fromkeys(_PROXIES, f"http://127.0.0.1:{PROXY_PORT}")
        | dict.fromkeys(("no_proxy", "NO_PROXY"), direct)
        | dict.fromkeys(_BUNDLES, str(bundle))
    )


@contextmanager
def authorities_file() -> Iterator[Path]:
    """A file of the certificates that the bot trusts, without any key that is kept beside them. It blocks."""
    files = [*_SYSTEM_BUNDLES, ssl.get_default_verify_paths().openssl_cafile, os.environ.get("SSL_CERT_FILE")]
    for folder in filter(None, os.environ.get("SSL_CERT_DIR", "").split(":")):
        files += map(str, Path(folder).glob("*.[0-9]"))
    certificates = dict[bytes, None]()
    for file in {Path(name).resolve() for name in files if name}:
        with suppress(OSError):
            certificates |= dict.fromkeys(_CERTIFICATE.findall(file.read_bytes()))
    with NamedTemporaryFile(prefix="threadwork-", suffix=".pem") as bundle:
        bundle.write(b"\n".join([*certificates, b""]))
        bundle.flush()
        yield Path(bundle.name)
