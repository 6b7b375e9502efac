"""The Mattermost adapter."""
