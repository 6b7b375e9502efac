"""Which proxy and which authorities the environment names. It is read at each use."""

import os
import ssl
from contextlib import suppress
from functools import cache
from ipaddress import ip_address, ip_network
from typing import Literal

from yarl import URL

ALWAYS_DIRECT = "localhost,127.0.0.1,::1"


class BadVariable(ValueError):
    """An environment variable cannot be used. The text never holds a proxy's password."""

    def __init__(self, name: str, fix: str) -> None:
        super().__init__(f"{name} {fix}")


def check() -> None:
    """Raise `BadVariable` now for a variable on which a request would fail later."""
    for name in ("https_proxy", "http_proxy"):
        _proxy(name)
    authorities()


def proxy_for(url: URL) -> URL | None:
    proxy = _proxy("https_proxy" if url.scheme in ("https", "wss") else "http_proxy")
    return None if not proxy or is_exempt(url, f"{ALWAYS_DIRECT},{_variable('no_proxy')}") else proxy


def is_exempt(url: URL, no_proxy: str) -> bool:
    """Whether NO_PROXY lists it by `*`, a network, or an address or domain with an optional port."""
    host = (url.host or "").rstrip(".")
    for entry in no_proxy.lower().replace(",", " ").split():
        with suppress(ValueError):
            if ip_address(host) in ip_network(entry.strip("[]"), strict=False):
                return True
        names = (host, f"{url.host_subcomponent}:{url.port}")
        domain = entry.lstrip("*.").rstrip(".")
        if entry == "*" or any(f".{name}".endswith(f".{domain}") for name in names):
            return True
    return False


def authorities() -> ssl.SSLContext | Literal[True]:
    """The authorities to trust: the system's, `SSL_CERT_FILE` and `SSL_CERT_DIR`. True means the default."""
    file, folder = os.environ.get("SSL_CERT_FILE"), os.environ.get("SSL_CERT_DIR")
    return _shared_context(file, folder) if file or folder else True


@cache
def _shared_context(file: str | None, folder: str | None) -> ssl.SSLContext:
    """Load the certificates. That is slow, so it is done once for each value of the variables."""
    return new_context()


def new_context() -> ssl.SSLContext:
    """Make a context that trusts what `authorities` does, for a client that adds more. This blocks."""
    context, system = ssl.create_default_context(), ssl.get_default_verify_paths()
    if file := os.environ.get("SSL_CERT_FILE"):
        try:
            context.load_verify_locations(file)
        except OSError:
            raise BadVariable("SSL_CERT_FILE", f"names {file}, which is no readable PEM file") from None
        with suppress(OSError):  # OpenSSL takes the variable in place of the system's file, if there is one.
            context.load_verify_locations(system.openssl_cafile)
    return context


def _proxy(name: str) -> URL | None:
    if not (text := _variable(name)):
        return None
    with suppress(ValueError):
        url = URL(text if "://" in text else f"http://{text}")
        if url.scheme in ("http", "https") and url.host:
            return url
    raise BadVariable(name.upper(), "is no HTTP proxy's address; write it as http://HOST:PORT")


def _variable(name: str) -> str:
    return (os.environ.get(name) or os.environ.get(name.upper(), "")).strip()
