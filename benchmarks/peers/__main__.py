import argparse
import fcntl
import os
import socket
import struct
import sys
from pathlib import Path

import uvloop

from benchmarks.peers.measuring import measure
from benchmarks.peers.products import Hermes, Nanobot, Threadwork
from benchmarks.peers.report import chart, table

SET_INTERFACE_FLAGS, UP = 0x8914, 1

parser = argparse.ArgumentParser(description="Time Threadwork and its peers through their real processes.")
parser.add_argument("--alone", action="store_true", help="leave the peers out")
parser.add_argument(
    "--folder", type=Path, default=Path.home() / ".cache" / "threadwork-peers", help="for the peers"
)
parser.add_argument("--chart", type=Path, help="write an SVG here")
parser.add_argument("--isolated", action="store_true", help=argparse.SUPPRESS)
options = parser.parse_args()

peers = [] if options.alone else [Nanobot(options.folder), Hermes(options.folder)]
if options.isolated:
    with socket.socket() as handle:
        fcntl.ioctl(handle, SET_INTERFACE_FLAGS, struct.pack("16sH22x", b"lo", UP))
elif peers:
    for peer in peers:
        peer.install()
    # The peers reach for the internet, so everything runs in a network that has only loopback.
    os.execvp("unshare", ["unshare", "-rn", sys.executable, "-m", __package__, *sys.argv[1:], "--isolated"])

products = [Threadwork("openai"), Threadwork("anthropic"), *peers]
results = {product.name: uvloop.run(measure(product)) for product in products}
print(table(results), f"\n{os.cpu_count()} cores, load average {os.getloadavg()[0]:.1f}", sep="\n")
if options.chart:
    options.chart.write_text(chart(results))
