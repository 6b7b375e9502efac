"""The run loop: read the record, decide on one move, make it, add what came of it."""
