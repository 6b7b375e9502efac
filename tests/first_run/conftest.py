from tests.cli.conftest import cli
from tests.console.browser import browser

__all__ = ["browser", "cli"]
