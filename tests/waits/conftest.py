from tests.cli.conftest import cli  # noqa: F401
from tests.forge.conftest import repo  # noqa: F401
