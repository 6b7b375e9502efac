"""One rule for the proxy and the authorities of every outgoing client."""
