"""The manifest from which an admin creates an agent's Slack app."""

import re

from storage.chat import Json

SCOPES = (
    # Only `app_mention` reports the mention that gets the agent invited to a channel.
    "app_mentions:read",
    "chat:write",
    "files:read",
    "files:write",
    "im:write",
    "reactions:write",
    "users:read",
    *(f"{kind}:{right}" for kind in ("channels", "groups", "im", "mpim") for right in ("history", "read")),
)
GROUP_SCOPE = "usergroups:read"
"""Needed only if the config names a Slack user group."""
EVENTS = (
    "app_home_opened",
    "app_mention",
    "message.channels",
    "message.groups",
    "message.im",
    "message.mpim",
)


def manifest(
    handle: str, description: str, *, request_url: str | None = None, agent_app: bool = False
) -> Json:
    """Make the manifest for Socket Mode, or for HTTP events if there is a `request_url`."""
    description = " ".join(description.split()) or "An AI agent"
    address = {"request_url": request_url} if request_url else {}
    scopes, events = [*SCOPES, GROUP_SCOPE], [*EVENTS]
    features: Json = {
        "bot_user": {"display_name": re.sub(r"[^a-z0-9._-]", "-", handle.lower())[:80]},
        "app_home": {
            "home_tab_enabled": True,
            "messages_tab_enabled": True,
            "messages_tab_read_only_enabled": False,
        },
    }
    if agent_app:
        features["agent_view"] = {"agent_description": description[:300]}
        scopes.append("assistant:write")
        events.append("agent_session_stopped")
    return {
        "display_information": {"name": handle[:35], "description": description[:140]},
        "features": features,
        "oauth_config": {"scopes": {"bot": sorted(scopes)}},
        "settings": {
            "socket_mode_enabled": not request_url,
            "event_subscriptions": {**address, "bot_events": sorted(events)},
            "interactivity": {**address, "is_enabled": True},
        },
    }
