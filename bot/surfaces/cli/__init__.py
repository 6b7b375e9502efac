"""The commands that act on tasks, agents and people, on the bot's host or over its API."""
