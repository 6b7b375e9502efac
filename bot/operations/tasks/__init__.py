"""Listing, reading, starting, steering and deciding on tasks."""
