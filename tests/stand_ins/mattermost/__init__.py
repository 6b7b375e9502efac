"""A Mattermost server on loopback, written from its documentation and source, and as strict."""
