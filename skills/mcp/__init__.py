"""Tools from MCP servers."""

from skills.mcp.server import Server

__all__ = ["Server"]
