"""One gateway for each chat account. It owns the connection and every send."""
