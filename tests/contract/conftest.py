"""Every scenario in this folder runs on every platform."""

import pytest


@pytest.fixture(params=["slack", "matrix", "matrix-encrypted", "mattermost"])
def platform(request):
    return request.param
