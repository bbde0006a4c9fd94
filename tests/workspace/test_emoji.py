import pytest
from emoji import EMOJI_DATA

from threadwork.workspace.timeline.emoji import normalise, spell

SPELLINGS = {
    "👍": ["+1", ":+1:", "thumbsup", "Thumbs Up", ":THUMBS_UP:", "👍\ufe0f", "👍🏽", ":+1::skin-tone-3:"],
    "👎": ["-1", ":thumbsdown:"],
    "✅": ["white_check_mark", " :check_mark_button: "],
    "❤\ufe0f": ["❤", "heart", ":red_heart:"],
    "🐛": ["bug"],
    "🐱": ["cat"],
    "1\ufe0f\u20e3": ["one", "1\u20e3"],
    "🤷\u200d♂\ufe0f": ["man-shrugging", "🤷🏿\u200d♂"],
    ":ship-it:": ["ship-it", ":Ship-It:"],
    "+": [""],
    "-": [" - "],
}


@pytest.mark.parametrize(("normal", "spellings"), SPELLINGS.items())
def test_every_spelling_of_an_emoji_matches(normal, spellings):
    assert {normalise(spelling) for spelling in [normal, *spellings]} == {normal}


def test_every_character_is_known_and_normalising_twice_changes_nothing():
    for character in EMOJI_DATA:
        assert spell(character)
        assert normalise(normalise(character)) == normalise(character)


@pytest.mark.parametrize("text", ["", "::", "thumbsupp", "👍👍", "two words", f":{'x' * 65}:"])
def test_what_is_no_emoji_has_no_spelling(text):
    assert spell(text) is None
