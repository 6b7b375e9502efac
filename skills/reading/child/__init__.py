"""The converters, which run in a process of their own, so that no file can stall or swell the bot.

The bot imports none of this. Each job is a module with a function `convert(content, **options)`.
"""


class Refused(Exception):
    """The content cannot be converted. The text gives the cause, as in "it is damaged"."""

    @classmethod
    def because_of(cls, error: Exception) -> "Refused":
        """The refusal for whatever a library raised."""
        return error if isinstance(error, cls) else cls(f"it is damaged ({str(error)[:200] or repr(error)})")


PROTECTED = "it is protected with a password"
MOST_CHARACTERS = 10_000_000


def shortened(text: str, most: int = MOST_CHARACTERS) -> str:
    return text if len(text) <= most else f"{text[:most]}\n[The rest was too long to keep.]"
