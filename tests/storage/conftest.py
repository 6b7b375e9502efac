"""Every test in this folder that takes `connect` or `store` runs on both databases."""

from contextlib import AsyncExitStack

import pytest

from storage import postgres, sqlite
from storage.secrets import Secrets


@pytest.fixture(params=["sqlite", "postgres"])
def dialect(request):
    return request.param


@pytest.fixture
def url(dialect, request):
    return dialect == "postgres" and request.getfixturevalue("database").url


@pytest.fixture
async def connect(url, tmp_path):
    """Each call opens the same database on a new connection, as another process would."""
    async with AsyncExitStack() as stack:

        def connect(workspace="default"):
            return stack.enter_async_context(
                postgres.open_store(url, Secrets(), workspace, listen=True)
                if url
                else sqlite.open_store(tmp_path / "threadwork.db", Secrets(), workspace)
            )

        yield connect


@pytest.fixture
async def store(connect):
    return await connect()
