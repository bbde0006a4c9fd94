"""Keeps what could not be delivered or read, and says so."""

from collections.abc import Callable

from threadwork.runtime.commits import CommitLoop
from threadwork.runtime.hooks import Hooks
from threadwork.runtime.observer import Receiver
from threadwork.runtime.outbox.letters import STEP, Attempt, Delivery, Letters
from threadwork.runtime.outbox.step_letters import StepLetters
from threadwork.runtime.runs.announcer import Announcer
from threadwork.workspace.members import Member
from threadwork.workspace.workspaces import Workspace, Workspaces


class DeadLetters:
    def __init__(
        self,
        commits: CommitLoop,
        workspaces: Workspaces,
        announcer: Announcer,
        letters: Letters,
        of_steps: StepLetters,
        hooks: Hooks,
    ) -> None:
        self._commits, self._workspaces, self._announcer = commits, workspaces, announcer
        self._hooks = hooks
        self.letters = letters
        self.of_steps = of_steps
        self.replays: dict[str, Callable[[Delivery], str | None]] = {}
        """How each kind is replayed, inside a job. One returns the id of the run that it started, if any,
        and raises `ThreadworkError` to keep the letter. A step's is the engine's, as it needs rights."""

    def add(self, delivery: Delivery, reason: str, attempts: list[Attempt]) -> None:
        """Inside a job. Only an endpoint's first letter is told, or an outage would bury its owner."""
        earlier = self.letters.numbers(delivery.workspace, 1, kind=delivery.kind, endpoint=delivery.endpoint)
        number = self.letters.add(delivery, reason, attempts, self._commits.now)
        if delivery.kind == STEP:
            self.of_steps.added(number, delivery)
        self._hooks.observer.gave_up(Receiver(delivery.workspace, delivery.kind, delivery.endpoint))
        if not earlier:
            workspace = self._workspaces.known(delivery.workspace)
            named = self._announcer.may_quote(workspace, _told(workspace, delivery), delivery.channel)
            subject = f"for {delivery.endpoint}" if named else "from a closed channel"
            text = (
                f"A delivery {subject} failed ({reason}), and is kept as dead letter {number}."
                " `threadwork dlq list` shows it, and any that follow."
            )
            self.tell(delivery, "dead_letter", text)

    def tell(self, delivery: Delivery, topic: str, text: str) -> None:
        workspace = self._workspaces.known(delivery.workspace)
        self._announcer.notify(workspace, _told(workspace, delivery), topic, text, delivery.run or "")


def _told(workspace: Workspace, delivery: Delivery) -> list[Member]:
    owner = workspace.members.get(delivery.owner) if delivery.owner else None
    return workspace.members.with_role("admin") if owner is None or owner.removed else [owner]
