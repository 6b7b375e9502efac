"""Every scenario in this folder runs on every platform that it can apply to."""

import pytest

NOT_IN_THE_CONSOLE = {
    "test_history_from_before_the_very_first_start_is_never_work": "its history goes with the database",
    "test_a_dropped_connection_shows_in_health_and_is_caught_up": "it has no connection to drop",
    "test_refused_posts_arrive_afterwards_once_even_across_a_restart": "it has no server to refuse a post",
    "test_a_post_whose_receipt_is_lost_is_not_posted_again": "a post is a commit, which has no receipt",
}


@pytest.fixture(params=["slack", "matrix", "matrix-encrypted", "mattermost", "console"])
def platform(request):
    return request.param


def pytest_collection_modifyitems(config, items):
    def cannot_apply(item):
        on = item.callspec.params.get("platform") if hasattr(item, "callspec") else None
        return on == "console" and item.originalname in NOT_IN_THE_CONSOLE

    config.hook.pytest_deselected(items=list(filter(cannot_apply, items)))
    items[:] = [item for item in items if not cannot_apply(item)]
