"""Where people and programs reach the bot. Each surface parses, calls an operation and draws."""
