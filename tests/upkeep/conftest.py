import pytest

from tests.cli.conftest import cli
from tests.fleet.servers import Postgres

__all__ = ["cli"]


@pytest.fixture(scope="session")
def postgres_server():
    with Postgres() as server:
        yield server
