"""The path of every form: it acts once, if its target is unchanged, and a repeat gets the first answer.

The key commits with the act. The answer is known only afterwards, and commits by itself.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

import msgspec
from litestar.datastructures import MutableScopeHeaders
from litestar.types import ASGIApp, Message, Receive, Scope, Send

from threadwork.access.access import Access
from threadwork.access.idempotency import Once
from threadwork.access.preconditions import Preconditions
from threadwork.errors import ConflictError, InvalidError
from threadwork.server.web.forms import KEY, REVISION, Form

T = TypeVar("T")

_SPENT_HEADER = "Form-Key-Spent"
"""Tells the script that the form's next press is a new act, and needs a new key."""
_ANSWER_SECONDS = 5
"""How long a repeat waits for the answer to the first request, which may still be running."""


class FormResponse(msgspec.Struct):
    status: int = 0
    location: str = ""
    html: bytes = b""


class RepeatError(Exception):
    """Ends a request whose form was sent before."""

    def __init__(self, answer: FormResponse) -> None:
        self.answer = answer


class Submission:
    def __init__(
        self, access: Access, preconditions: Preconditions, path: str, form: Form, session_secret: str
    ) -> None:
        if not (key := form.text(KEY)):
            raise InvalidError("this form has no idempotency key; load the page again")
        if revision := form.text(REVISION):
            access.precondition = preconditions.unchanged(revision)
        request = msgspec.json.encode(form.entries())
        self._access = access
        self._act = Once(f"form {path} {key}", request, bool)
        # An answer may hold a secret: only this session reads it again.
        self._answer = Once(f"answer {path} {key}", request, FormResponse, session_secret)
        self.acted = self.spent = False

    async def refuse_repeat(self) -> None:
        """Raises `RepeatError` if the form has acted before."""
        access = self._access
        try:
            self.spent = access.read(lambda: self._act.earlier(access)) is not None
        except ConflictError:
            self.spent = True
            raise ConflictError(
                "this form was sent before with other values, which were taken; look before you send these"
            ) from None
        if not self.spent:
            return
        with suppress(ConflictError):
            await access.wait_until(lambda: self._answer.earlier(access), _ANSWER_SECONDS)
            if found := access.read(lambda: self._answer.earlier(access)):
                raise RepeatError(found[0])
        raise ConflictError("this form was sent before, and that was done; its answer cannot be shown again")

    def once(self, work: Callable[[], T]) -> Callable[[], T]:
        """For the request's first write. Raises `ConflictError` if a twin committed first."""

        def job() -> T:
            if self._act.earlier(self._access):
                raise ConflictError("this form was sent before")
            result = work()
            self._act.do(self._access, lambda: True)
            return result

        return job

    async def record(self, answer: FormResponse) -> None:
        # Not as the visitor: the act may have ended their session.
        await self._access.storage.commits.submit(lambda: self._answer.do(self._access, lambda: answer))


def recording_answers(app: ASGIApp) -> ASGIApp:
    """Middleware, which stores the answer to each form that acted."""

    async def serve(scope: Scope, receive: Receive, send: Send) -> None:
        answer = FormResponse()

        def submission() -> Submission | None:
            return getattr(scope.get("user"), "submission", None)

        async def tap(message: Message) -> None:
            sent = submission()
            if sent and sent.spent and message["type"] == "http.response.start":
                headers = MutableScopeHeaders.from_message(message)
                headers[_SPENT_HEADER] = "true"
                answer.status, answer.location = message["status"], headers.get("location", "")
            elif sent and sent.acted and message["type"] == "http.response.body":
                answer.html += message["body"]
                if not message.get("more_body"):
                    await sent.record(answer)
            await send(message)

        await app(scope, receive, tap)

    return serve
