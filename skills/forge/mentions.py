"""Whom a comment on a forge names. Pure."""

import re


def mentioned(text: str) -> list[str]:
    """List the accounts that a comment names. Names in quoted lines and in code do not count."""
    prose = "\n".join(line for line in text.splitlines() if not line.lstrip().startswith(">"))
    prose = " ".join(" ".join(prose.split("```")[::2]).split("`")[::2])
    return [name.rstrip(".") for name in re.findall(r"(?<![\w/])@([\w.-]+)", prose)]
