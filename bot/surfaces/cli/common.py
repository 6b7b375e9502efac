"""What commands share: the `--config` option, and errors told as a line and an exit code."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

if TYPE_CHECKING:
    from bot.core.config.load import Loaded

ConfigPath = Annotated[
    Path, Parameter(env_var="THREADWORK_CONFIG", help="The config file.", show_default=True)
]
DEFAULT_CONFIG = Path("config.toml")


@contextmanager
def explained(config: Path) -> Iterator[None]:
    """Exits 2 on a bad config, and 1 on a refusal or a file or database that cannot be used."""
    try:
        yield
    except Exception as error:
        from bot.core.config.errors import ConfigError
        from bot.core.refusals import Refusal
        from bot.core.words import unmasked
        from storage.database import StorageError

        if isinstance(error, ConfigError):
            for key, fix in error.problems:
                print(": ".join(filter(None, [str(config), key, fix])), file=sys.stderr)
            sys.exit(2)
        if isinstance(error, Refusal | StorageError):
            sys.exit(unmasked(str(error)))
        if isinstance(error, OSError) and error.filename:
            sys.exit(f"{error.filename} cannot be used: {error.strerror}.")
        raise


@contextmanager
def configured(config: Path) -> "Iterator[Loaded]":
    """The config, with the errors of loading it and of the block `explained`."""
    from bot.core.config.load import load

    with explained(config):
        yield load(config)
