"""A loopback Slack that refuses what Slack refuses: the Web API, Socket Mode and HTTP events."""
