"""Sends the outbox, within each platform's limits."""
