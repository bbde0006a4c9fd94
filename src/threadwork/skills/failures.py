"""What a skill returned or raised, in the form that a journal keeps."""

import traceback
from typing import Any

from threadwork.errors import InvalidError
from threadwork.schemas.json_values import to_json
from threadwork.skills.base import PermanentError, SkillError

_MAX_MESSAGE_CHARACTERS = 4000


class CallLostError(Exception):
    """The process that made the call is gone. As after a crash here, no attempt is used."""

    def __init__(self, *, crashed: bool, why: str = "") -> None:
        self.crashed, self.why = crashed, why


def explain(error: BaseException) -> str:
    """An error that the skill did not mean to raise is told with its type and its place."""
    text = "".join(traceback.format_exception_only(error)).strip()
    if isinstance(error, PermanentError | SkillError):
        return text.partition(": ")[2] or text
    place = traceback.extract_tb(error.__traceback__)[-1]
    return f"{text} (at {place.filename}:{place.lineno})"


def storable(message: str) -> str:
    half = _MAX_MESSAGE_CHARACTERS // 2
    if len(message) > _MAX_MESSAGE_CHARACTERS:
        message = f"{message[:half]} … {message[-half:]}"
    return message.encode(errors="backslashreplace").decode()


def to_result(value: object) -> dict[str, Any]:
    """What a skill returned, as a step's output. Raises `PermanentError`."""
    try:
        plain = to_json(value)
    except InvalidError as error:
        raise PermanentError(str(error)) from None
    return plain if type(plain) is dict else {"value": plain}
