"""Webhooks, from the request to the watches that want them."""
