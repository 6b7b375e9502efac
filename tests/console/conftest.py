import pytest

from tests.console.browser import browser, chromium

__all__ = ["browser", "chromium"]


@pytest.fixture
def platform():
    return "console"
