"""A command's text reaches its field as it was typed."""

import pytest

from threadwork.errors import InvalidError
from threadwork.plan.types import STRING, Field
from threadwork.workflows.chat_commands import Invocation


def values(typed):
    invocation = Invocation.of("note", typed)
    return invocation.values({"to": Field(STRING), "text": Field(STRING)})


def test_the_rest_keeps_its_lines_spaces_and_quotes():
    assert values('bo  he said "no"\n  twice') == {"to": "bo", "text": 'he said "no"\n  twice'}
    assert values('bo "all  of it"') == {"to": "bo", "text": "all  of it"}


def test_a_name_that_is_given_twice_is_refused():
    with pytest.raises(InvalidError, match="'to' is given twice"):
        values("to=bo to=cy hello")
