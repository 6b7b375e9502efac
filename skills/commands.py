"""Where in a declared command an argument may stand, so that no program reads it as code. Pure."""

import re
from collections.abc import Mapping, Sequence, Set
from pathlib import PurePath
from typing import Any

from skills.templates import PLACE, check_present, names

_NAMED_OPTION = re.compile(r"-[\w.-]+=")
_PATH_OR_NAME = re.compile(r"[\w./:@~-]*")

_SHELL = re.compile(r"(a|ba|c|da|fi|k|mk|rba|tc|ya|z)?sh")
_SHELL_OPTION_WITH_VALUE = re.compile(r"[-+][A-Za-z]*[oO][A-Za-z]*|--(rcfile|init-file)")
_INTERPRETER = re.compile(r"su|pwsh|(python|pypy|perl|ruby|php|lua)[\d.]*|node(js)?|Rscript|osascript")
_CODE_FOLLOWS = re.compile(r"-[A-Za-z]*[ceEpr][A-Za-z]*|-Command|--(command|eval|print)(=.*)?")
_SCRIPT_COMES_FIRST = re.compile(r"[gmn]?awk|g?sed")
_SCRIPT_FOLLOWS = re.compile(r"-[A-Za-z]*e|--(expression|source)(=.*)?")

_PLAIN_CHARACTER = r"[A-Za-z0-9_/:@]|\\[dw./-]"
_PLAIN_CLASS = rf"\[-?([a-z]-[a-z]|[A-Z]-[A-Z]|[0-9]-[0-9]|{_PLAIN_CHARACTER}|\.)*+-?\]"
_PLAIN_PATTERN = re.compile(
    rf"\^({_PLAIN_CLASS}|{_PLAIN_CHARACTER}|\(\?:|\((?!\?)|[-)|?*+]|\{{[\d,]+\}})*+\$"
)
"""A pattern, anchored at both ends, that names no character but those of paths and names."""


def check_command(words: Sequence[str], schemas: Mapping[str, Any], optional: Set[str]) -> None:
    """Refuse a command in which an argument could become code, and show the form that works."""
    if names(words[0]):
        raise ValueError("an argument cannot choose the program; name the program in full")
    for at, word in enumerate(words):
        if not (used := sorted(names(word))):
            continue
        if _is_code(word, words[:at]):
            raise ValueError(f"{word} would be run as code; pass it after the script, {_example(used[0])}")
        if not (option := _NAMED_OPTION.match(word)):
            if word.startswith("-"):
                raise ValueError(f'{word} would let an argument choose an option; write "--option={{name}}"')
            check_present(word, optional, 'or write "--option={name}"')
        around = PLACE.sub("", word[option.end() :] if option else word)
        free = next((name for name in used if _is_free_text(schemas[name])), None)
        if free and not _PATH_OR_NAME.fullmatch(around):
            raise ValueError(
                f"{{{free}}} is free text, which inside {word} could be run as code; narrow it with enum, "
                f'or write it as "--option={{{free}}}", in a path such as "logs/{{{free}}}.txt", '
                f"or as a word of its own, {_example(free)}"
            )


def _example(name: str) -> str:
    return f"""as in ["sh", "-c", 'echo "$1"', "sh", "{{{name}}}"]"""


def _is_free_text(schema: Any) -> bool:
    """Whether a value may hold spaces, quotes or punctuation of the model's choosing."""
    if not isinstance(schema, dict):
        return True
    if "enum" in schema or "const" in schema:
        return False
    kinds = schema.get("type", "any")
    kinds = set(kinds if isinstance(kinds, list) else [kinds]) - {"integer", "number", "boolean", "null"}
    if kinds == {"array"}:
        return "prefixItems" in schema or _is_free_text(schema.get("items"))
    return not _admits_only_names(schema.get("pattern", "")) if kinds == {"string"} else bool(kinds)


def _admits_only_names(pattern: str) -> bool:
    outside_groups, found = pattern, 1
    while found:
        outside_groups, found = re.subn(r"\([^()]*\)", "", outside_groups)
    # In ^a|b$, each side has one anchor only.
    return bool(_PLAIN_PATTERN.fullmatch(pattern)) and "|" not in outside_groups


def _is_code(word: str, before: Sequence[str]) -> bool:
    """Whether a program that is known to run code would take this word for its script."""
    for at, program in enumerate(PurePath(earlier).name for earlier in before):
        rest = [*before[at + 1 :], word]
        if (
            program == "ssh"  # It joins its arguments into a string for the remote shell.
            or (_SHELL.fullmatch(program) and _ends_in_shell_script(rest))
            or (_INTERPRETER.fullmatch(program) and any(_code_flags(rest)))
            or (_SCRIPT_COMES_FIRST.fullmatch(program) and _ends_in_filter_script(rest))
        ):
            return True
    return False


def _code_flags(words: Sequence[str]) -> list[bool]:
    """For each flag that may announce code, whether only options lie between it and the last word."""
    flags = (at for at, word in enumerate(words) if _CODE_FOLLOWS.fullmatch(word))
    return [all(each.startswith(("-", "+")) for each in words[at:-1]) for at in flags]


def _ends_in_shell_script(words: Sequence[str]) -> bool:
    """Whether the last word is a shell's script. Whatever follows a script is its arguments."""
    return any(_code_flags(_without_values(words, _SHELL_OPTION_WITH_VALUE))[:1])


def _ends_in_filter_script(words: Sequence[str]) -> bool:
    *earlier, last = _without_values(words, re.compile("-[vF]"))
    if any(map(_SCRIPT_FOLLOWS.fullmatch, (*earlier[-1:], last))):
        return True
    is_first_operand = not last.startswith("-") and all(each.startswith("-") for each in earlier)
    return is_first_operand and not {"-v", "-F"} & {*words[-2:-1]}


def _without_values(words: Sequence[str], option: re.Pattern[str]) -> list[str]:
    """The words, less the value after each such option. The last word always stays."""
    pairs = zip(("", *words), words[:-1], strict=False)
    return [
        *(word for earlier, word in pairs if word.startswith("-") or not option.fullmatch(earlier)),
        words[-1],
    ]
