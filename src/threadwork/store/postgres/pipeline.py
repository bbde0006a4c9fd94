"""One connection in libpq's pipeline mode: statements are queued, and many share a round trip.

It uses psycopg's binding of libpq directly, because a cursor costs more than the statements themselves.

Behind a pooler each transaction may be another session's. Then nothing is prepared, and each sets its own
settings.
"""

import select
from collections import deque
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import psycopg
from psycopg import errors
from psycopg.pq import DiagnosticField, ExecStatus, TransactionStatus
from psycopg.pq.abc import PGresult

from threadwork.store.database import Row
from threadwork.store.postgres import dialect

Statement: TypeAlias = tuple[str, Sequence[Any]]
Wait: TypeAlias = Callable[[int, int, float], bool]
"""Given a file descriptor, the events of `select.poll` and seconds. False if the time ran out."""

_SILENCE_SECONDS = 60
"""A server that says nothing for this long is taken for lost."""
_SENT_TOGETHER = 12
"""libpq would gather 64 KB. Sent sooner, statements run while this process makes the next ones."""
_MAX_PREPARED = 1000
_MAX_PREPARED_PARAMETERS = 32
"""A statement with more has a list in it, whose every length would be prepared apart."""
_SYNC, _FAILED, _SKIPPED = ExecStatus.PIPELINE_SYNC, ExecStatus.FATAL_ERROR, ExecStatus.PIPELINE_ABORTED
_UNSEEN = ""


def block(descriptor: int, events: int, seconds: float) -> bool:
    poll = select.poll()
    poll.register(descriptor, events)
    return bool(poll.poll(seconds * 1000))


class Pipeline:
    """Raises psycopg's errors. After one, `is_open` says whether it is of any further use."""

    def __init__(self, owner: "psycopg.Connection[Any]", wait: Wait) -> None:
        self._owner, self._wait_for = owner, wait
        self._wire = self._owner.pgconn
        self._wire.enter_pipeline_mode()
        self.preamble: Statement | None = None
        """Behind a pooler, what each transaction begins with."""
        self._prepared: dict[str, bytes] = {}
        self._names = 0
        self._awaited: deque[str | None] = deque()
        """For each result to come, the statement that it prepares, if it does, or `_UNSEEN`."""
        self._syncs = 0

    def __len__(self) -> int:
        return len(self._awaited)

    @property
    def is_open(self) -> bool:
        return not self._owner.closed

    @property
    def in_transaction(self) -> bool:
        return self._wire.transaction_status != TransactionStatus.IDLE

    def queue(self, sql: str, parameters: Sequence[Any] = ()) -> None:
        if self.preamble is not None:
            if self._syncs:
                self.finish()  # A pooler may hand the session on at the first of two answers.
            if not self._awaited and not self.in_transaction:
                is_begin = sql.startswith("BEGIN")
                if is_begin:
                    self._queue(sql, parameters)
                self._queue(*self.preamble)
                self._awaited[-1] = _UNSEEN
                if is_begin:
                    return
        self._queue(sql, parameters)

    def _queue(self, sql: str, parameters: Sequence[Any]) -> None:
        values: list[bytes | None] = []
        formats = None
        for value in parameters:
            if isinstance(value, str):
                values.append(dialect.encode_text(value))
            elif isinstance(value, int):
                values.append(b"%d" % value)
            elif value is None:
                values.append(None)
            elif isinstance(value, float):
                values.append(b"%d" % value if value.is_integer() else repr(value).encode())
            else:
                formats = formats or [0] * len(parameters)
                formats[len(values)] = 1
                values.append(value)
        if self.preamble is None:
            name = self._prepared.get(sql) or self._prepare(sql, len(values))
            self._wire.send_query_prepared(name, values, formats)
        else:
            self._wire.send_query_params(dialect.query(sql).encode(), values, None, formats)
        self._awaited.append(None)
        if len(self._awaited) % _SENT_TOGETHER == 0:
            self.flush()

    def flush(self) -> None:
        """Sends as much of what is queued as the socket takes, and waits for nothing."""
        self._wire.flush()

    def roll_back(self) -> None:
        """Does not wait for the answer, which the next `finish` reads."""
        self._queue("ROLLBACK", ())
        self._send()

    def finish(self) -> list[PGresult]:
        """The results of all that is queued. After a failure the rest is skipped, and the failure raised."""
        wire, results, failure = self._wire, [], None
        try:
            self._send()
            while self._syncs:
                while wire.is_busy():
                    self._wait(select.POLLIN)
                if (result := wire.get_result()) is None:
                    if not self.is_open:
                        raise psycopg.OperationalError("the connection was lost")
                elif (status := result.status) == _SYNC:
                    self._syncs -= 1
                else:
                    prepares = self._awaited.popleft() if self._awaited else None
                    if status == _FAILED:
                        failure = failure or _error(result)
                    if prepares is None:
                        results.append(result)
                    elif status in (_FAILED, _SKIPPED):
                        self._prepared.pop(prepares, None)
        except BaseException as error:
            self.close()  # Nobody can tell any more which result is whose.
            if failure is None or not isinstance(error, psycopg.Error):
                raise
        if failure is not None:
            raise failure
        return results

    def run_script(self, script: str) -> None:
        """Several statements in PostgreSQL's own dialect, which a pipeline does not take."""
        self.finish()
        self._wire.exit_pipeline_mode()
        try:
            self._owner.execute(script.encode(), prepare=False)
        finally:
            if self.is_open:
                self._wire.enter_pipeline_mode()

    def close(self) -> None:
        self._owner.close()

    def _prepare(self, sql: str, parameters: int) -> bytes:
        name = b""
        if len(self._prepared) < _MAX_PREPARED and parameters <= _MAX_PREPARED_PARAMETERS:
            self._names += 1
            name = self._prepared[sql] = b"threadwork_%d" % self._names
        self._wire.send_prepare(name, dialect.query(sql).encode())
        self._awaited.append(sql)
        return name

    def _send(self) -> None:
        self._wire.pipeline_sync()
        self._syncs += 1
        while self._wire.flush():
            self._wait(select.POLLIN | select.POLLOUT)

    def _wait(self, events: int) -> None:
        if not self._wait_for(self._wire.socket, events, _SILENCE_SECONDS):
            self.close()
            raise psycopg.OperationalError(f"it has not answered for {_SILENCE_SECONDS} seconds")
        self._wire.consume_input()


def rows(result: PGresult) -> list[Row]:
    if not (count := result.ntuples):
        return []
    get, columns = result.get_value, [(at, dialect.decoder(result.ftype(at))) for at in range(result.nfields)]
    return [
        tuple([None if (stored := get(row, at)) is None else decode(stored) for at, decode in columns])
        for row in range(count)
    ]


def _error(result: PGresult) -> psycopg.Error:
    """Without the detail, which quotes the row."""
    state = result.error_field(DiagnosticField.SQLSTATE)
    message = result.error_field(DiagnosticField.MESSAGE_PRIMARY) or result.error_message
    try:
        kind = errors.lookup(state.decode()) if state else psycopg.OperationalError
    except KeyError:
        kind = psycopg.OperationalError
    return kind(message.decode(errors="replace"))
