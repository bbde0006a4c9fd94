"""LINE's Messaging API: a signed webhook in, and push messages out."""

from collections.abc import Mapping

from threadwork.features.bridges.platforms.line.rendering import MAX_CARD_TEXT, size
from threadwork.features.bridges.platforms.platform import Capabilities, Platform, Setting, Setup


def _setup(settings: Mapping[str, str], webhook_url: str) -> Setup:
    return Setup(
        [
            "Create a LINE Official Account, and enable the Messaging API in its Official Account Manager.",
            "In the LINE Developers Console, copy the channel secret from Basic settings, and issue a"
            " long-lived channel access token under Messaging API.",
            f"There, set the webhook URL to {webhook_url}, which must be served over HTTPS.",
            "Turn on 'Use webhook' and 'Webhook redelivery', or what is sent during a restart is lost.",
            "Turn on 'Allow bot to join group chats' and turn off auto-reply messages. Invite the bot.",
            "Have each approver add the bot as a friend: their cards come one to one.",
        ]
    )


PLATFORM = Platform(
    title="LINE",
    sdk="linebot",
    capabilities=Capabilities(
        replies="quotes",
        edits=False,
        buttons=True,
        forms=False,
        reactions=False,
        status=False,
        private_answers=False,
        group_cards=False,  # A postback from a group need not say who pressed.
        max_text=5000,
        max_card_text=MAX_CARD_TEXT,
        group_interval_ms=0,
        direct_interval_ms=0,
        per_second=2000,
        deduplicates_ms=23 * 3_600_000,  # Of 24 hours.
    ),
    settings=(
        Setting("channel_secret", "The channel secret, under Basic settings.", secret=True),
        Setting("access_token", "The channel access token, under Messaging API.", secret=True),
    ),
    setup=_setup,
    measure=size,
)
