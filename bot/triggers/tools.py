from skills.tool import Tool

TOOLS: tuple[Tool, ...] = ()
