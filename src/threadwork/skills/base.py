"""What every kind of skill has in common: how it is called, what it is told, and how it fails."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, Literal, TypeVar

import msgspec

from threadwork.plan.files import FileValue
from threadwork.plan.signatures import Callee
from threadwork.skills.masking import NO_MASK, Mask

T = TypeVar("T")


class PermanentError(Exception):
    """A failure that another attempt would not fix. The step is not retried."""


class SkillError(Exception):
    """A failure whose message says it all, so no traceback is kept. The step may be retried."""

    def __init__(
        self,
        message: str,
        *,
        delivery: Literal["answered", "unsent", "unknown"] = "answered",
        retry_after_ms: int = 0,
    ) -> None:
        """After an `unknown` delivery, a step that is not repeatable waits for a person."""
        super().__init__(message)
        self.delivery, self.retry_after_ms = delivery, retry_after_ms


class Report(msgspec.Struct, forbid_unknown_fields=True, omit_defaults=True):
    """What a service sends to a callback."""

    output: dict[str, Any] | None = None
    error: str | None = None
    permanent: bool = False
    progress: str | None = None

    def __post_init__(self) -> None:
        if (self.output, self.error, self.progress).count(None) != 2:
            raise ValueError("give exactly one of output, error and progress")


class CallFiles(ABC):
    """What a call may do with files. Each method raises `PermanentError` or `SkillError`."""

    @abstractmethod
    async def fetch(self, file: FileValue, spare: Path) -> Path:
        """Where to read a file of this run: its blob, if that is on this disk, or else a copy at `spare`."""

    @abstractmethod
    async def store(self, path: Path, name: str) -> FileValue:
        """A new file of this run."""


class CallRecord(ABC):
    """What a call keeps in the store, outside the journal. Use it only on the engine's event loop."""

    __slots__ = ()

    @property
    @abstractmethod
    def abandoned(self) -> bool:
        """Why the call is being cancelled: its step was cancelled or timed out, so remote work should stop.

        False if only this process is stopping, and another will carry the call on.
        """

    @property
    @abstractmethod
    def files(self) -> CallFiles: ...

    @abstractmethod
    def recall(self) -> Any:
        """What this step last remembered, in any attempt or process. At first, None."""

    @abstractmethod
    async def remember(self, value: Any) -> None:
        """Returns once the value, which is JSON data and holds no secret, is on disk."""

    @abstractmethod
    def tokens_left(self) -> int | None:
        """Under the `max_tokens` of the run and of those above it. None if there is no cap."""

    @abstractmethod
    async def reserve_tokens(self, most: int) -> int:
        """Sets tokens aside for one request, and returns how many: `most`, or all that the caps leave.

        It waits while other calls hold what it needs. What is never settled counts as used.
        """

    @abstractmethod
    async def spend_tokens(self, input: int, output: int) -> None:
        """Adds to the step's count, and settles its reservation."""

    @abstractmethod
    async def open_callback(self) -> str:
        """The token of this attempt's callback, which is the same after a crash."""

    @abstractmethod
    async def next_report(self, token: str) -> Report:
        """Waits for what the callback is sent."""

    async def patiently(self, read: Callable[[], T]) -> T:
        """Calls `recall` or `tokens_left`. The event loop goes on meanwhile, and an outage is waited out."""
        return read()


class Context:
    """What a skill may know about the call that it is serving."""

    __slots__ = (
        "_input", "_record", "_report", "_secrets", "_upstream", "attempt", "effect_id", "idempotency_key",
        "mask", "run_id", "traceparent",
    )  # fmt: skip

    def __init__(
        self,
        *,
        effect_id: str,
        attempt: int,
        idempotency_key: str,
        run_id: str,
        input: Mapping[str, Any],
        upstream: Mapping[str, Any],
        secrets: Callable[[str], str],
        report: Callable[[str], None],
        record: CallRecord | None = None,
        traceparent: str | None = None,
        mask: Mask = NO_MASK,
    ) -> None:
        self.effect_id = effect_id
        self.attempt = attempt
        self.idempotency_key = idempotency_key
        self.run_id = run_id
        self.traceparent = traceparent
        """The W3C header that names this step's span, if runs are traced."""
        self.mask = mask
        """The workspace's secrets. Scrub a text with it before cutting it: half of one is not found."""
        self._input = input
        self._upstream = upstream
        self._secrets = secrets
        self._report = report
        self._record = record

    @property
    def input(self) -> dict[str, Any]:
        """A copy of the run's input."""
        return dict(_Copies(self._input))

    @property
    def upstream(self) -> Mapping[str, Any]:
        """The outputs of earlier steps, by id. Each is loaded and copied when it is read."""
        return _Copies(self._upstream)

    @property
    def has_record(self) -> bool:
        return self._record is not None

    @property
    def record(self) -> CallRecord:
        if self._record is None:
            raise PermanentError("only an async skill that the engine calls has a record")
        return self._record

    def secret(self, name: str) -> str:
        """The secret's value, which is then scrubbed from what this call returns or raises."""
        return self._secrets(name)

    def progress(self, text: str) -> None:
        """Tells whoever watches the run how the work is going."""
        self._report(str(text))


def report_through(context: Context, schedule: Callable[[Callable[[str], None], str], None]) -> Context:
    """The same context for another thread: `schedule` carries its progress back to this one."""
    return Context(
        effect_id=context.effect_id,
        attempt=context.attempt,
        idempotency_key=context.idempotency_key,
        run_id=context.run_id,
        input=context._input,
        upstream=context._upstream,
        secrets=context._secrets,
        report=lambda text: schedule(context._report, text),
        traceparent=context.traceparent,
        mask=context.mask,
    )


class _Copies(Mapping[str, Any]):
    """Keeps a skill that changes what it reads from changing the run."""

    def __init__(self, values: Mapping[str, Any]) -> None:
        self._values = values

    def __getitem__(self, key: str) -> Any:
        return msgspec.json.decode(msgspec.json.encode(self._values[key]))

    def __contains__(self, key: object) -> bool:
        return key in self._values

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)


class Skill(ABC):
    name: str
    signature: Callee = Callee()
    asks_for_signature: bool = False
    """Reading `signature` may wait for a server, so no job does."""
    calls_out: bool = True
    """False only for Python functions."""
    capacity: int = 64
    """How many calls of this skill one process runs at once."""
    reads_context: bool = True
    """If not, its calls share a blank one, which spares an empty step a tenth of its cost."""
    origin: str = "the program"
    """Where it was defined, for messages."""
    workflow_source: str | None = None
    """If it takes the turns of a workflow function: that workflow's head, to be published."""
    needs_approval: bool = False
    """No step may call it unapproved."""

    @abstractmethod
    async def call(self, arguments: dict[str, Any], context: Context) -> Any:
        """Does the work, and returns an object of plain JSON data.

        When cancelled, it ends only once the work has stopped. When cancelled again, it ends at once.
        """

    async def abandon(self, memory: Any, secret: Callable[[str], str]) -> None:  # noqa: B027
        """Stops the remote work that a step remembers, if the step has ended and no call was there to."""

    @property
    def abandons(self) -> bool:
        return type(self).abandon is not Skill.abandon

    async def close(self) -> None:  # noqa: B027
        """Ends what the skill keeps open between calls. Another engine may call it again afterwards."""


class Settings(msgspec.Struct, frozen=True, kw_only=True):
    """A `[skills.NAME]` table of the configuration. A kind adds its own keys as fields."""

    kind: str

    @abstractmethod
    def build(self, name: str, folder: Path) -> Skill:
        """The skill, with paths relative to `folder`. Raises `SettingError`."""


class SettingError(ValueError):
    """A key of a table has a value that cannot be used. The configuration adds the file and the line."""

    def __init__(self, key: str, message: str) -> None:
        super().__init__(message)
        self.key = key
