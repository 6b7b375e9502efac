"""Which web addresses are well-formed, public or listed. Pure."""

import socket
from collections.abc import Sequence
from contextlib import suppress
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

from yarl import URL

LONGEST = 2_000

_INTERNET_V6 = ip_network("2000::/3")
_NAT64 = ip_network("64:ff9b::/96")
_NOT_PUBLIC = (
    ip_network("168.63.129.16/32"),  # Azure's host services.
    ip_network("192.0.0.0/24"),  # Older Pythons take most of it for global.
    ip_network("2002::/16"),  # 6to4, which wraps any IPv4 address.
)
_PRIVATE_DOMAINS = (".localhost", ".local", ".localdomain", ".internal", ".home.arpa")


def is_public(address: str) -> bool:
    """Whether an IP address is on the open internet. Anything that is not clearly one is not."""
    try:
        ip = ip_address(address)
    except ValueError:
        return False
    if isinstance(ip, IPv6Address):
        if ip.ipv4_mapped or ip in _NAT64:
            return is_public(str(IPv4Address(ip.packed[-4:])))
        if ip not in _INTERNET_V6:
            return False
    return ip.is_global and not ip.is_multicast and not any(ip in network for network in _NOT_PUBLIC)


def looks_private(url: URL) -> bool:
    """Whether the host is private by its spelling alone."""
    if address := spelled_address(url):
        return not is_public(address)
    name = (url.raw_host or "").rstrip(".")
    return "." not in name or name.endswith(_PRIVATE_DOMAINS)


def spelled_address(url: URL) -> str | None:
    """The IP address that the host is, in any notation that a resolver takes."""
    host = (url.raw_host or "").rstrip(".")
    with suppress(OSError, ValueError):
        return host if ":" in host else socket.inet_ntoa(socket.inet_aton(host))
    return None


def parsed(text: str, base: URL | None = None) -> URL | None:
    """The address as it would be requested, if it is one that can be."""
    try:
        url = (base.join(URL(text.strip())) if base else URL(text.strip())).with_fragment(None)
        fit = url.scheme in ("http", "https") and url.host and url.port and "@" not in url.raw_authority
    except ValueError:
        return None
    return url if fit and len(str(url)) <= LONGEST else None


def is_listed(url: URL, hosts: Sequence[str]) -> bool:
    host = url.host_subcomponent or ""
    pairs = ((name, entry) for entry in hosts for name in (host, f"{host}:{url.port}"))
    return any(name.endswith(entry[1:]) if entry.startswith("*") else name == entry for name, entry in pairs)
