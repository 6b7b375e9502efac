"""Refuses every connection and name lookup that is not for loopback, and writes each one down.

The tests import it, and put its folder on PYTHONPATH so that each Python process they start does too.
"""

import ipaddress
import os
import sys


def is_loopback(host):
    host = host.decode() if isinstance(host, bytes) else host
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host in (None, "", "localhost")


def guard(event, arguments):
    if event in ("socket.connect", "socket.sendto") and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    elif event in ("socket.getaddrinfo", "socket.gethostbyname"):
        host = arguments[0]
    else:
        return
    if not is_loopback(host) and (log := os.environ.get("DIALLED_LOG")):
        with open(log, "a") as file:  # noqa: PTH123 - pathlib would slow the start of every process.
            print(host, file=file)
        raise PermissionError(f"tests dial only loopback, not {host}")


sys.addaudithook(guard)
