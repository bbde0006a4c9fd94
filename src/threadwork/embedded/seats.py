"""Who is acting in which engine. A seat outlives the closing and reopening of its engine."""

from collections.abc import Callable, Coroutine
from typing import Any, TypeVar

import msgspec

from threadwork.access.access import Access
from threadwork.app.host import Host
from threadwork.errors import InvalidError
from threadwork.schemas.operations import Operation
from threadwork.service.session import Session
from threadwork.skills.loader import Signatures
from threadwork.workspace.issuers import THE_OPERATOR

T = TypeVar("T")


class Seat:
    def __init__(
        self,
        host: Callable[[], Host],
        member: str | None = None,
        revision: str | None = None,
        *,
        checks_skills: bool = True,
    ) -> None:
        """With no `member`, the operator as the first owner. `host` raises unless the engine is open."""
        self.host, self._member, self._revision, self._checks_skills = host, member, revision, checks_skills
        self._opened: tuple[Host, Session] | None = None

    def of(self, member: str) -> "Seat":
        if not isinstance(member, str):
            # None would be the operator, who sees everything.
            raise InvalidError(f"a member is given by name or id, not as {member!r}")
        return Seat(self.host, member, checks_skills=self._checks_skills)

    def if_match(self, revision: str) -> "Seat":
        return Seat(self.host, self._member, revision, checks_skills=self._checks_skills)

    def session(self) -> Session:
        host = self.host()
        if self._opened is None or self._opened[0] is not host:
            self._opened = host, self._open(host)
        session = self._opened[1]
        return session if self._revision is None else session.if_match(self._revision)

    def skills(self) -> Signatures | None:
        """What a workflow is checked against. As in `check`, none means any."""
        return (Signatures(self.host().options.skills) or None) if self._checks_skills else None

    async def act(self, work: Callable[[Session], Coroutine[Any, Any, T]]) -> T:
        """The program's event loop goes on while it reads."""

        async def act() -> T:
            return await work(self.session())

        return await self.host().storage.commits.yielding(act())

    async def call(self, family: str, operation: Operation, arguments: dict[str, Any]) -> Any:
        """As over HTTP: the arguments are checked, and the answer shares nothing with the engine."""
        given = {name: value for name, value in arguments.items() if name != "self"}
        _check(operation, given)
        if operation.id in ("publish", "check") and given["skills"] is None:
            given["skills"] = self.skills()
        name = operation.function.__name__
        answer = await self.act(lambda session: getattr(getattr(session, family), name)(**given))
        return msgspec.json.decode(msgspec.json.encode(answer), type=operation.signature.return_annotation)

    def _open(self, host: Host) -> Session:
        session = host.operator(self._member)
        if self._member is None:
            return session
        # As with a token that the operator has made for them.
        workspace, member = session.access.workspace, session.access.member
        return host.session(Access(host.storage, workspace, member, operator=False, issuer=THE_OPERATOR))


def _check(operation: Operation, given: dict[str, Any]) -> None:
    for name, argument in operation.arguments.items():
        parameter, value = operation.signature.parameters[name], given[name]
        if value is parameter.default or (isinstance(value, bytes) and parameter.annotation == str | bytes):
            continue
        try:
            # Where HTTP carries another form, Python's is the method's own.
            msgspec.convert(value, parameter.annotation if argument.dump else argument.type)
        except msgspec.ValidationError as error:
            raise InvalidError(f"{name}: {error}") from None
