"""What the operator says of a restored store, and what the operator and the owners are told."""

import msgspec

from threadwork.errors import InvalidError
from threadwork.runtime.commits import log
from threadwork.runtime.hooks import Hooks
from threadwork.runtime.runs.announcer import Announcer
from threadwork.runtime.runs.doubts import moment
from threadwork.runtime.storage import Storage
from threadwork.store.restores import Restores

_TO_REVIEW = (
    "tokens that were revoked since then work again, as do sessions and links: see `threadwork token --list`",
    "members who were removed are back, with their old roles, groups, channels and linked chat accounts",
    "secrets and hooks' secrets have their old values, and subscriptions that were removed are back",
    "versions that were rolled back, paused or deactivated are active, and runs that were erased are whole",
    "runs that were cancelled go on, and approvals that were decided are open",
    "idempotency keys and delivery ids that were used since then are unknown, so a repeat counts as new",
    "deliveries and chat posts that were waiting are sent again, and repeatable steps are done again",
    "what was said in a linked chat since then is not read again, as it may have started runs already",
)


class Restored(msgspec.Struct):
    taken_at: str
    unfinished_runs: int
    """Whose steps that are not repeatable will be uncertain."""
    review: list[str]

    @property
    def text(self) -> str:
        return "\n".join(
            [
                f"This store was restored from a backup, and knows of nothing after {self.taken_at}.",
                f"Unfinished runs: {self.unfinished_runs:,}. Their steps that are not repeatable will be"
                " uncertain, as they may have been done: settle each with `threadwork resolve`. Review too:",
                *(f"- {each}" for each in self.review),
            ]
        )


async def mark_restored(storage: Storage) -> Restored:
    def job() -> Restored:
        Restores(storage.db).mark()
        storage.commits.invalidate()
        return _describe(storage)

    return await storage.commits.submit(job)


async def trust_runs(storage: Storage) -> int:
    """The original did nothing after the copy. Returns the number of unfinished runs that were in doubt."""

    def job() -> int:
        restores = Restores(storage.db)
        if restores.current() is None:
            raise InvalidError("this store is not marked as restored, so no run is in doubt")
        runs = restores.unfinished_runs()
        restores.clear()
        storage.commits.invalidate()
        return runs

    return await storage.commits.submit(job)


def resume(storage: Storage, hooks: Hooks, announcer: Announcer, *, is_service: bool) -> None:
    """A job, as a process begins to work. The log repeats it for as long as a run is in doubt."""
    restores = Restores(storage.db)
    if (restore := restores.current()) is None:
        return
    restored = _describe(storage)
    if restore.resumed_at_ms is None:
        for react in hooks.restored:
            react()
    if restore.resumed_at_ms is None or restored.unfinished_runs:
        storage.commits.after_commit(lambda: log.warning("%s", restored.text))
    if is_service and restores.resume(storage.commits.now):
        storage.commits.invalidate()
        for workspace in storage.workspaces.all():
            text = _describe(storage, workspace.id).text
            announcer.notify(workspace, workspace.members.with_role("owner"), "restored", text)


def _describe(storage: Storage, workspace: str | None = None) -> Restored:
    restores = Restores(storage.db)
    restore = restores.current()
    assert restore is not None
    return Restored(moment(restore.taken_at_ms), restores.unfinished_runs(workspace), [*_TO_REVIEW])
