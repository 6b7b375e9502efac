"""Everything that a person can do, once each, and the tools that act on the bot itself."""
