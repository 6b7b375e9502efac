"""Runs first in bubblewrap's own network: it opens the proxy's port there, then becomes the command.

Its arguments are the channel to the proxy, the port and the command. It imports only what loads quickly.
"""

import _socket
import os
import sys


def main(channel: str, port: str, *command: str) -> None:
    listener, proxy = _socket.socket(), _socket.socket(fileno=int(channel))
    listener.bind(("127.0.0.1", int(port)))
    listener.listen(128)
    descriptor = listener.fileno().to_bytes(4, sys.byteorder)
    proxy.sendmsg([b"."], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, descriptor)])
    proxy.close()
    # Python ignores these two signals, and the command would inherit that.
    signals = sys.modules["_signal"]
    for number in (signals.SIGPIPE, signals.SIGXFSZ):
        signals.signal(number, signals.SIG_DFL)
    os.execv(command[0], command)


if __name__ == "__main__":
    main(*sys.argv[1:])
