"""The tools that need nothing set up."""

from skills.builtin import chat, files, history

TOOLS = (*files.TOOLS, *chat.TOOLS, *history.TOOLS)
