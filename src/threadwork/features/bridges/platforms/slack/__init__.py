"""Slack's Web API, with events by Socket Mode or by the Events API."""

from threadwork.features.bridges.platforms.platform import Capabilities, Platform, Setting
from threadwork.features.bridges.platforms.slack.manifest import COMMAND, setup
from threadwork.features.bridges.platforms.slack.rendering import MAX_TEXT, size

PLATFORM = Platform(
    title="Slack",
    sdk="slack_sdk",
    capabilities=Capabilities(
        replies="threads",
        edits=True,
        buttons=True,
        forms=True,
        reactions=True,
        status=True,
        private_answers=True,
        group_cards=True,
        max_text=MAX_TEXT,
        max_card_text=MAX_TEXT,
        max_file_bytes=1_000_000_000,
        group_interval_ms=1000,
        direct_interval_ms=1000,
        draft_interval_ms=1250,  # `chat.update` is of tier 3: 50 a minute.
        per_second=5,  # Slack allows a workspace "several hundred" posts a minute.
    ),
    settings=(
        Setting("mode", "How events come in.", default="socket", choices=("socket", "webhook")),
        Setting("assistant", "Whether Slack shows it as an agent.", default="off", choices=("off", "on")),
        Setting("bot_token", "The Bot User OAuth Token, xoxb-...", secret=True),
        Setting("app_token", "An app-level token, xapp-...", secret=True, only_with=("mode", "socket")),
        Setting("signing_secret", "The app's Signing Secret.", secret=True, only_with=("mode", "webhook")),
    ),
    setup=setup,
    measure=size,
    command_prefix=f"{COMMAND} ",
)
