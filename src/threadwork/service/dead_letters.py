"""Reading, replaying and dropping dead letters."""

from collections.abc import Callable, Sequence

from msgspec.structs import replace

from threadwork.access.access import Access, cursor_number, page_size
from threadwork.core.naming import step_name
from threadwork.errors import ConflictError, InvalidError, NotFoundError, StoreError, ThreadworkError
from threadwork.runtime.outbox.dead_letters import DeadLetters
from threadwork.runtime.outbox.letters import STEP, Letter, Letters
from threadwork.runtime.outbox.outbox import Outbox
from threadwork.runtime.runs.reruns import Reruns
from threadwork.schemas.delivery import AttemptView, LetterOutcome, LetterView
from threadwork.schemas.views import Page, instant
from threadwork.service import revisions
from threadwork.service.runs.runs import the_run
from threadwork.workflows.authority import Authority
from threadwork.workflows.bindings import Bindings

MAX_PER_ACT = 200
"""One act is one commit, and a replay may start a run for each letter."""
_ACT = "handle dead letters"


class DeadLetterService:
    def __init__(
        self,
        access: Access,
        dead_letters: DeadLetters,
        outbox: Outbox,
        retries: Reruns,
        bindings: Bindings,
        authority: Authority,
    ) -> None:
        self._access, self._runs, self._outbox = access, access.storage.runs, outbox
        self._letters, self._of_steps, self._replays = (
            dead_letters.letters,
            dead_letters.of_steps,
            dead_letters.replays,
        )
        self._retries, self._bindings, self._authority = retries, bindings, authority

    async def find(
        self,
        *,
        kind: str | None = None,
        endpoint: str | None = None,
        limit: int = 50,
        cursor: str | None = None,
    ) -> Page[LetterView]:
        """Oldest first, without their payloads."""

        def read() -> Page[LetterView]:
            page = self._matching(kind, endpoint, page_size(limit), cursor)
            return Page(
                [self._view(readable_letter(self._access, number), None) for number in page.items], page.next
            )

        return self._access.read(read)

    async def get(self, letter: int) -> LetterView:
        found = self._access.read(lambda: readable_letter(self._access, letter))
        if found.state != "failed":
            raise NotFoundError(f"dead letter {letter} was taken up by run {found.carrier}")
        withheld = not self._access.operator and found.delivery.is_private_answer
        return self._access.read(lambda: self._view(found, None if withheld else found.delivery.payload))

    async def replay(
        self,
        ids: Sequence[int] = (),
        *,
        kind: str | None = None,
        endpoint: str | None = None,
        all: bool = False,
        cursor: str | None = None,
    ) -> Page[LetterOutcome]:
        """These letters, or a page of those that match. One that cannot be replayed is kept."""
        return await self._act(self._replay, ids, kind, endpoint, all, cursor)

    async def drop(
        self,
        ids: Sequence[int] = (),
        *,
        kind: str | None = None,
        endpoint: str | None = None,
        all: bool = False,
        cursor: str | None = None,
    ) -> Page[LetterOutcome]:
        return await self._act(self._drop, ids, kind, endpoint, all, cursor)

    async def _act(
        self,
        act: Callable[[Letter], LetterOutcome],
        ids: Sequence[int],
        kind: str | None,
        endpoint: str | None,
        everything: bool,
        cursor: str | None,
    ) -> Page[LetterOutcome]:
        if bool(ids) == (everything or kind is not None or endpoint is not None):
            raise InvalidError("name the letters either by their ids, or by a kind, an endpoint or all")
        if len(ids) > MAX_PER_ACT:
            raise InvalidError(f"name {MAX_PER_ACT} letters at most")

        def work() -> Page[LetterOutcome]:
            page = Page([*dict.fromkeys(ids)]) if ids else self._matching(kind, endpoint, MAX_PER_ACT, cursor)
            return Page([act(readable_letter(self._access, number)) for number in page.items], page.next)

        return await self._access.write(work)

    def _drop(self, letter: Letter) -> LetterOutcome:
        self._letters.remove(letter)
        return LetterOutcome(letter.number, "dropped")

    def _replay(self, letter: Letter) -> LetterOutcome:
        try:
            return self._retry_run(letter) if letter.delivery.kind == STEP else self._send(letter)
        except StoreError:
            raise
        except ThreadworkError as error:
            return LetterOutcome(letter.number, "kept", message=str(error))

    def _send(self, letter: Letter) -> LetterOutcome:
        kind = letter.delivery.kind
        if (replay := self._replays.get(kind)) is None:
            raise InvalidError(f"this process cannot replay a '{kind}' letter")
        run = replay(letter.delivery)
        self._letters.remove(letter)
        return LetterOutcome(letter.number, "replayed", run)

    def _retry_run(self, letter: Letter) -> LetterOutcome:
        """One retry serves all the letters of a run, also one that was asked for by hand."""
        access = self._access
        run, step = self._of_steps.step_of(letter.delivery)
        old = self._runs.find(run.row.root)
        retries = self._retries.retries_of(old)
        if letter.state == "superseded":
            self._letters.remove(letter)
            news = f"run {letter.carrier} sent it again, and failed; replay the letter that it left"
            return LetterOutcome(letter.number, "dropped", letter.carrier, news)
        if sender := self._delivered_by(letter, retries):
            self._letters.remove(letter)
            return LetterOutcome(letter.number, "replayed", sender, f"run {sender} has already delivered it")
        if not retries and old.state.outcome == "succeeded" and (kind := self._taken_over_by(letter)):
            # It keeps the step's effect id, since an attempt of the step may have arrived.
            self._outbox.add(replace(letter.delivery, kind=kind))
            self._letters.remove(letter)
            return LetterOutcome(letter.number, "replayed")
        if step.undoes is not None:
            raise InvalidError(
                "it is an undo, which no retry sends; undo the work by hand, and drop the letter"
            )
        if step.source == "cache":
            raise InvalidError(
                f"its step took a cached output, which a retry keeps; retry run {[old.id, *retries][-1]}"
                " from that step"
            )
        if not retries:
            binding = self._bindings.for_retry(old, None, access.member)
            self._authority.require_to_start(binding)
            retries = [the_run(self._retries.retry(old, binding, access.actor, None)).id]
        elif self._runs.find(retries[-1]).status not in ("queued", "running", "waiting"):
            raise ConflictError(
                f"run {old.id} was retried as run {retries[0]}, which has not delivered it;"
                f" retry run {retries[-1]}, or drop the letter"
            )
        self._of_steps.follow(letter, retries[-1])
        return LetterOutcome(letter.number, "replayed", retries[-1])

    def _view(self, letter: Letter, payload: object) -> LetterView:
        delivery, view = letter.delivery, _view(letter, payload)
        view.workflow = self._access.storage.db.value(
            "SELECT name FROM runs JOIN workflows ON workflows.id = workflow WHERE runs.id = ?",
            (delivery.run,),
        )
        if sender := self._outbox.senders.get(delivery.kind):
            sender.describe(delivery, view)
        elif delivery.kind == STEP:
            self._add_obstacle(view, letter)
        return view

    def _add_obstacle(self, view: LetterView, letter: Letter) -> None:
        run, step = self._of_steps.step_of(letter.delivery)
        old = self._runs.find(run.row.root)
        retries = self._retries.retries_of(old)
        went_on = not retries and old.state.outcome == "succeeded"
        if went_on and self._taken_over_by(letter):
            return
        if step.undoes is not None:
            view.obstacle = "undo"
        elif (went_on or step.source == "cache") and not self._delivered_by(letter, retries):
            view.obstacle = "cached" if step.source == "cache" else "skipped"
            outer = next(each for owner, each in self._runs.around(run, step) if owner.id == old.id)
            view.retry_from = [old.id, *retries][-1], step_name(old.core, outer)

    def _taken_over_by(self, letter: Letter) -> str | None:
        senders = self._outbox.senders.values()
        return next((each.kind for each in senders if each.takes_over(letter.delivery)), None)

    def _delivered_by(self, letter: Letter, retries: list[str]) -> str | None:
        if letter.state == "delivered":
            return letter.carrier
        runs = map(self._runs.find, retries if letter.carrier is None else ())
        return next((run.id for run in runs if self._of_steps.was_delivered(letter.delivery, run)), None)

    def _matching(self, kind: str | None, endpoint: str | None, limit: int, cursor: str | None) -> Page[int]:
        """A cursor also holds where the first page saw the end, or a replay would chase its own failures."""
        access = self._access
        access.require_admin(_ACT)
        after, _, end = (cursor or f"0-{self._letters.last_number()}").partition("-")
        channels = (
            None
            if access.operator
            else [each.id for each in access.workspace.channels.visible_to(access.member)]
        )
        numbers = self._letters.numbers(
            access.workspace.id,
            limit + 1,
            after=cursor_number(after),
            up_to=cursor_number(end),
            kind=kind,
            endpoint=endpoint,
            channels=channels,
        )
        return Page(numbers[:limit], f"{numbers[limit - 1]}-{end}" if len(numbers) > limit else None)


def readable_letter(access: Access, number: int) -> Letter:
    letters = Letters(access.storage.db)
    access.require_admin(_ACT)
    letter = letters.get(access.workspace.id, number) if 0 < number < 2**63 else None
    channel = letter and letter.delivery.channel
    if letter is None or (channel and not access.can_see(channel)):
        raise NotFoundError(f"there is no dead letter {number}")
    return letter


def _view(letter: Letter, payload: object) -> LetterView:
    delivery = letter.delivery
    return LetterView(
        letter.number,
        delivery.kind,
        delivery.endpoint,
        delivery.target,
        delivery.run,
        letter.reason,
        instant(letter.created_at_ms),
        [AttemptView(instant(each.at_ms), each.reason, each.status, each.answer) for each in letter.attempts],
        payload,
        revisions.of_letter(letter),
    )
