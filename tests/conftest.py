import os
from pathlib import Path

import pytest

from tests.loopback import sitecustomize
from tests.platforms.synapse import running_synapse


@pytest.fixture(autouse=True)
def loopback_only(tmp_path_factory, monkeypatch):
    log = tmp_path_factory.getbasetemp() / "dialled"
    log.write_text("")
    monkeypatch.setenv("DIALLED_LOG", str(log))
    monkeypatch.setenv("PYTHONPATH", str(Path(sitecustomize.__file__).parent))
    for name in list(os.environ):
        if name.lower().endswith("_proxy") or name.startswith(("THREADWORK_", "ANTHROPIC_", "OPEN")):
            monkeypatch.delenv(name)
    yield log
    assert not log.read_text(), "the test dialled something other than loopback"


@pytest.fixture(scope="session")
def synapse(tmp_path_factory):
    with running_synapse(tmp_path_factory.mktemp("synapse")) as server:
        yield server
