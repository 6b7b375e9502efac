"""Trying the bot, writing its config, and checking that."""
