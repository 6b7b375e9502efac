"""The config file: its tables, and reading it."""
