"""The tools that need nothing set up."""

from skills.builtin import charts, chat, files, history

TOOLS = (*files.TOOLS, *chat.TOOLS, *charts.TOOLS, *history.TOOLS)
