"""Kills the bot at random moments under load, and counts from outside what went wrong."""
