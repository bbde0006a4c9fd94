"""Reading, replaying and dropping dead letters."""

from collections.abc import Callable, Sequence

from threadwork.access.access import Access, cursor_number, page_size
from threadwork.core.naming import step_name
from threadwork.errors import ConflictError, InvalidError, NotFoundError, StoreError, ThreadworkError
from threadwork.runtime.outbox.letters import STEP, Letter
from threadwork.schemas.delivery import AttemptView, LetterOutcome, LetterView
from threadwork.schemas.views import Page, instant
from threadwork.service import revisions
from threadwork.service.runs.runs import the_run

MAX_PER_ACT = 200
"""One act is one commit, and a replay may start a run for each letter."""
_ACT = "handle dead letters"


class DeadLetters:
    def __init__(self, access: Access) -> None:
        self._access, self._runtime = access, access.runtime
        self._letters = access.runtime.outbound.dead_letters.letters
        self._of_steps = access.runtime.outbound.dead_letters.of_steps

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
        if (replay := self._runtime.outbound.dead_letters.replays.get(kind)) is None:
            raise InvalidError(f"this process cannot replay a '{kind}' letter")
        run = replay(letter.delivery)
        self._letters.remove(letter)
        return LetterOutcome(letter.number, "replayed", run)

    def _retry_run(self, letter: Letter) -> LetterOutcome:
        """One retry serves all the letters of a run, also one that was asked for by hand."""
        access, runtime = self._access, self._runtime
        run, step = self._of_steps.step_of(letter.delivery)
        old = runtime.runs.find(run.row.root)
        retries = runtime.retries.retries_of(old)
        if letter.state == "superseded":
            self._letters.remove(letter)
            news = f"run {letter.carrier} sent it again, and failed; replay the letter that it left"
            return LetterOutcome(letter.number, "dropped", letter.carrier, news)
        if sender := self._delivered_by(letter, retries):
            self._letters.remove(letter)
            return LetterOutcome(letter.number, "replayed", sender, f"run {sender} has already delivered it")
        republisher = runtime.queues.republisher
        if not retries and old.state.outcome == "succeeded" and republisher.takes(letter.delivery):
            republisher.add(letter.delivery)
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
            binding = runtime.bindings.for_retry(old, None, access.member)
            runtime.authority.require_to_start(binding)
            retries = [the_run(runtime.retries.retry(old, binding, access.actor, None)).id]
        elif runtime.runs.find(retries[-1]).status not in ("queued", "running", "waiting"):
            raise ConflictError(
                f"run {old.id} was retried as run {retries[0]}, which has not delivered it;"
                f" retry run {retries[-1]}, or drop the letter"
            )
        self._of_steps.follow(letter, retries[-1])
        return LetterOutcome(letter.number, "replayed", retries[-1])

    def _view(self, letter: Letter, payload: object) -> LetterView:
        runtime, delivery, view = self._runtime, letter.delivery, _view(letter, payload)
        view.workflow = runtime.db.value(
            "SELECT name FROM runs JOIN workflows ON workflows.id = workflow WHERE runs.id = ?",
            (delivery.run,),
        )
        subscriptions = runtime.outbound.subscriptions
        if delivery.kind == subscriptions.kind:
            found = subscriptions.all(delivery.workspace).get(delivery.target)
            view.address = found.url if found else None
            view.obstacle = "removed" if found is None else None if found.enabled else "disabled"
        elif delivery.kind == STEP:
            self._add_obstacle(view, letter)
        return view

    def _add_obstacle(self, view: LetterView, letter: Letter) -> None:
        runtime = self._runtime
        run, step = self._of_steps.step_of(letter.delivery)
        old = runtime.runs.find(run.row.root)
        retries = runtime.retries.retries_of(old)
        went_on = not retries and old.state.outcome == "succeeded"
        if went_on and runtime.queues.republisher.takes(letter.delivery):
            return
        if step.undoes is not None:
            view.obstacle = "undo"
        elif (went_on or step.source == "cache") and not self._delivered_by(letter, retries):
            view.obstacle = "cached" if step.source == "cache" else "skipped"
            outer = next(each for owner, each in runtime.runs.around(run, step) if owner.id == old.id)
            view.retry_from = [old.id, *retries][-1], step_name(old.core, outer)

    def _delivered_by(self, letter: Letter, retries: list[str]) -> str | None:
        if letter.state == "delivered":
            return letter.carrier
        runs = map(self._runtime.runs.find, retries if letter.carrier is None else ())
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
    letters = access.runtime.outbound.dead_letters.letters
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
