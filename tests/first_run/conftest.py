from tests.cli.conftest import cli
from tests.console.browser import browser, chromium

__all__ = ["browser", "chromium", "cli"]
