"""What only the operator may ask: all that runs said, and whether the store is sound."""

from typing import NamedTuple

from threadwork.access.access import Access
from threadwork.errors import ForbiddenError
from threadwork.schemas import events


class Posted(NamedTuple):
    text: str
    woke: list[str]


class Inspection:
    def __init__(self, access: Access) -> None:
        if not access.operator:
            raise ForbiddenError("only the operator may inspect the store")
        self._access, self._storage, self._workspace = access, access.storage, access.workspace

    async def messages(self) -> list[Posted]:
        """What steps posted, in any channel, oldest first. Approval requests and notices are left out."""

        def read() -> list[Posted]:
            timeline = self._workspace.timeline
            channels = [channel.id for channel in self._workspace.channels.all()]
            return [
                Posted(entry.event.content, [member.name for member in timeline.woken(entry)])
                for entry in timeline.read(channels, kinds=[events.MESSAGE])
                if entry.run is not None and not entry.event.values(events.NOTICE_TAG)
            ]

        return self._access.read(read)

    async def run_ids(self) -> list[str]:
        """Oldest first."""
        sql = "SELECT id FROM runs WHERE workspace = ? ORDER BY number"
        return self._access.read(lambda: self._storage.db.column(sql, (self._workspace.id,)))

    async def journal_faults(self, run: str) -> list[str]:
        """Empty if the run's chain verifies, and folding its journal gives the state that is in use."""

        def read() -> list[str]:
            live = self._access.run(run)
            if not self._storage.journal.verifies(live.chain):
                return ["its journal does not lead to its chain's head"]
            folded = self._storage.runs.load(live.number, from_snapshot=False).state
            return [
                f"folding its journal gives another '{field}' than the engine holds"
                for field in folded.__struct_fields__
                if getattr(folded, field) != getattr(live.state, field)
            ]

        return self._access.read(read)
