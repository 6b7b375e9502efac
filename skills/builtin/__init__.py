"""The tools that come with Threadwork."""

from skills.builtin import chat, files

TOOLS = {tool.name: tool for tool in (*files.TOOLS, *chat.TOOLS)}
