"""The process: wiring, the HTTP server, commands that run the bot, first run and upkeep."""
