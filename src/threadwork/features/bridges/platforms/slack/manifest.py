"""The app that an admin makes in Slack: its scopes, its events and its one slash command."""

import json
from collections.abc import Mapping

from threadwork.features.bridges.platforms.platform import Setup

COMMAND = "/threadwork"
SCOPES = {
    "chat:write": "post messages",
    "commands": f"take {COMMAND}",
    "channels:history": "read public channels",
    "groups:history": "read private channels",
    "mpim:history": "read group messages",
    "im:history": "read direct messages",
    "im:write": "write to a person",
    "files:read": "take files in",
    "files:write": "send files",
    "reactions:read": "see reactions",
    "reactions:write": "add reactions",
}
"""What each is needed to do."""

_EVENTS = ["message.channels", "message.groups", "message.mpim", "message.im", "reaction_added"]
_PROMPTS = [
    {"title": "What can I ask for?", "message": f"{COMMAND} help"},
    {"title": "Start a workflow", "message": f"{COMMAND} run"},
]


def scopes(settings: Mapping[str, str]) -> dict[str, str]:
    return SCOPES | ({"assistant:write": "be an agent in Slack"} if _is_assistant(settings) else {})


def setup(settings: Mapping[str, str], webhook_url: str) -> Setup:
    by_socket = settings["mode"] == "socket"
    steps = [
        "At https://api.slack.com/apps, create an app from the manifest below.",
        "Install it to your workspace, and copy the Bot User OAuth Token from OAuth & Permissions.",
    ]
    if by_socket:
        steps.append("Under Basic Information, generate an app-level token with the scope connections:write.")
    else:
        steps += [
            "Copy the Signing Secret from Basic Information.",
            f"Once the secrets are set and {webhook_url} is served, verify it under Event Subscriptions.",
        ]
    steps.append(f"In each channel to link, send /invite @Threadwork. {COMMAND} link then gives its id.")
    return Setup(steps, json.dumps(_manifest(settings, None if by_socket else webhook_url), indent=2))


def _is_assistant(settings: Mapping[str, str]) -> bool:
    return settings.get("assistant") == "on"


def _manifest(settings: Mapping[str, str], url: str | None) -> dict[str, object]:
    request_url = {"request_url": url} if url else {}
    command = {
        "command": COMMAND,
        "description": "Run, approve and follow workflows",
        "usage_hint": "help",
        "should_escape": True,  # Its text is then written as a message's is.
    }
    about = "Workflows for people and agents"
    agent = {"agent_description": about, "suggested_prompts": _PROMPTS}
    assistant = {"agent_view": agent} if _is_assistant(settings) else {}
    return {
        "display_information": {"name": "Threadwork", "description": about},
        "features": {
            **assistant,
            "app_home": {"messages_tab_enabled": True, "messages_tab_read_only_enabled": False},
            "bot_user": {"display_name": "Threadwork", "always_online": True},
            "slash_commands": [command | ({"url": url} if url else {})],
        },
        "oauth_config": {"scopes": {"bot": [*scopes(settings)]}},
        "settings": {
            "event_subscriptions": {"bot_events": _EVENTS, **request_url},
            "interactivity": {"is_enabled": True, **request_url},
            "socket_mode_enabled": url is None,
            "token_rotation_enabled": False,
        },
    }
