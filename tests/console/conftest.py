import pytest

from tests.console.browser import browser

__all__ = ["browser"]


@pytest.fixture
def platform():
    return "console"
