"""Skills that are an n8n workflow, called through its Webhook node."""

import re
from pathlib import Path
from typing import Any

from threadwork.skills.base import PermanentError, Settings, Skill
from threadwork.skills.endpoints import Endpoint, HttpResponse
from threadwork.skills.http import HttpSkill
from threadwork.skills.secrets import Secrets

_STOCK_MESSAGE = re.compile("Workflow (was started|got started|executed succ?essfully but .*)")
"""What n8n says when the workflow has only begun, or has ended with no data."""
_NO_ITEM = b'"message":"No item to return was found"'
"""It comes with a 500, although the workflow has run to its end, and a retry would repeat all that it did."""
_NO_RESULT = (
    "the n8n workflow gave no result; end every path in a Respond to Webhook node,"
    " or let its Webhook node respond when the last node finishes, and let that give an item"
)


class N8nSettings(Settings, frozen=True, kw_only=True):
    url: str
    headers: dict[str, str] = {}

    def build(self, name: str, folder: Path) -> Skill:
        return N8nSkill(name, Endpoint(self.url, self.headers))


class N8nSkill(HttpSkill):
    def result(self, answer: Any) -> Any:
        if answer is None or _is_stock(answer):
            raise PermanentError(_NO_RESULT)
        return answer

    def _read(self, answer: HttpResponse, secrets: Secrets) -> dict[str, Any]:
        if answer.status == 500 and _NO_ITEM in answer.body:
            raise PermanentError(_NO_RESULT)
        return super()._read(answer, secrets)


def _is_stock(answer: Any) -> bool:
    match answer:
        case {"message": str(message), **rest}:
            return not rest and _STOCK_MESSAGE.fullmatch(message) is not None
    return False
