"""Whether a call's arguments are those that a grant's `when` names."""

import re
from fnmatch import fnmatchcase

from gate.settings import Grant, Value
from storage.chat import Json

_WILDCARD = re.compile(r"[*?]|\[[^]]+]")
_ODD = re.compile(r"[^A-Za-z0-9_.:@+=/-]|\.\.")


def unmet(grant: Grant, arguments: Json) -> list[str]:
    """The names of the arguments that keep the grant from covering a call."""
    choices = {name: it if isinstance(it, list) else [it] for name, it in grant.when.items()}
    return [name for name in choices if not any(_fits(arguments.get(name), it) for it in choices[name])]


def _fits(given: object, wanted: Value) -> bool:
    """Whether a value is the wanted one, of the same type.

    A wildcard stands only for plain text, so "staging-*" does not cover "staging-1,prod".
    """
    if isinstance(given, str) and isinstance(wanted, str):
        return fnmatchcase(given, wanted) and _ODD.findall(given) == _ODD.findall(_WILDCARD.sub("x", wanted))
    return type(given) is type(wanted) and given == wanted
