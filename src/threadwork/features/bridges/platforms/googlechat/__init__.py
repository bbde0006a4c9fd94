"""Google Chat: interaction events with a token in, and messages, cards and dialogs out."""

from collections.abc import Mapping

from threadwork.features.bridges.platforms.googlechat.markup import markup
from threadwork.features.bridges.platforms.platform import Capabilities, Platform, Setting, Setup
from threadwork.features.bridges.platforms.text import utf16_length

_ADD_ON = "'Build this Chat app as a Workspace add-on'"
_MODES = {
    "addon": f"leave {_ADD_ON} checked, and use one HTTP endpoint for all triggers",
    "project_number": f"clear {_ADD_ON}, and set the authentication audience to 'Project Number'",
}
"""Not the audience 'HTTP endpoint URL': its tokens name no project, so any app could get one."""


def _setup(settings: Mapping[str, str], webhook_url: str) -> Setup:
    return Setup(
        [
            "In a Google Cloud project, enable the Google Chat API, and create a service account with a"
            " JSON key.",
            f"In the Chat API's Configuration, {_MODES[settings['mode']]}.",
            f"Set the HTTP endpoint URL to exactly {webhook_url}, which must be served over HTTPS.",
            "Let the app join spaces, make it visible to your people, and add it to the space. There it hears"
            " only the messages that mention it.",
        ]
    )


PLATFORM = Platform(
    title="Google Chat",
    sdk="google.apps.chat_v1",
    capabilities=Capabilities(
        replies="threads",
        edits=True,
        buttons=True,
        forms=True,
        reactions=False,
        status=False,
        private_answers=True,
        group_cards=True,
        max_text=4000,  # Within a message's 32,000 bytes, even if JSON escapes each character.
        max_card_text=4000,
        group_interval_ms=1000,
        direct_interval_ms=1000,
        per_second=50,
        deduplicates_ms=600_000,  # Google does not say for how long it keeps a request's id.
    ),
    settings=(
        Setting("project_number", "The number of the Google Cloud project, and not its id."),
        Setting(
            "mode",
            "Whether the app is a Workspace add-on, or has the project's number as its audience.",
            default="addon",
            choices=(*_MODES,),
        ),
        Setting(
            "service_account",
            "The service account's JSON key, on one line or from its file by `secret set`.",
            secret=True,
        ),
    ),
    setup=_setup,
    measure=lambda span: utf16_length(markup(span)),
)
