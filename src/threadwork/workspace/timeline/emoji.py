"""The spellings of an emoji: its character, its Unicode name, and the aliases of GitHub and Slack."""

import re
from functools import cache

_SHORTCODE = re.compile(r":[\w+-]{1,64}:")
_VOTES = ("+", "-")
_VARIATION_SELECTORS = dict.fromkeys((0xFE0E, 0xFE0F))
_SKIN_TONES = dict.fromkeys(range(0x1F3FB, 0x1F400))
_SLACK_SKIN_TONE = re.compile(r"(?<=:):skin-tone-[2-6]:$")


def normalise(emoji: str) -> str:
    """One text for every spelling of an emoji, in any skin tone. An unknown name becomes `:name:`."""
    # NIP-25 reads an empty reaction as `+`.
    emoji = emoji.strip() or "+"
    spelt = spell(emoji) or spell(f":{emoji}:") or emoji
    if spelt.startswith(":"):
        return spelt.lower()
    return spell(spelt.translate(_SKIN_TONES)) or spelt


def spell(emoji: str) -> str | None:
    """What a reaction holds (NIP-25): a character, `+`, `-` or a custom `:shortcode:`. None if unknown."""
    emoji = _SLACK_SKIN_TONE.sub("", emoji.strip())
    if emoji in _VOTES:
        return emoji
    return _characters().get(_key(emoji)) or (emoji if _SHORTCODE.fullmatch(emoji) else None)


def _key(spelling: str) -> str:
    name = spelling.strip(":").translate(_VARIATION_SELECTORS).lower()
    # Slack writes hyphens where GitHub writes underscores; the hyphen of `-1` is a sign.
    return name[:1] + name[1:].replace("-", "_").replace(" ", "_")


@cache
def _characters() -> dict[str, str]:
    from emoji import EMOJI_DATA, STATUS

    whole = {text: data for text, data in EMOJI_DATA.items() if data["status"] <= STATUS["fully_qualified"]}
    # Aliases come last, because chat users mean them where the two differ: `cat` is the face.
    return (
        {_key(text): text for text in whole}
        | {_key(data["en"]): text for text, data in whole.items()}
        | {_key(alias): text for text, data in whole.items() for alias in data.get("alias", ())}
    )
