"""What an agent can do: built-in tools and MCP servers."""
