"""A connection that is opened when it is first needed, and again after it was lost."""

import select
import socket
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from threading import Thread
from typing import Any

import psycopg
from psycopg import errors
from psycopg.pq.abc import PGresult

from threadwork.errors import StoreError
from threadwork.store.database import OutOfReachError
from threadwork.store.postgres import statements
from threadwork.store.postgres.address import PostgresUrl
from threadwork.store.postgres.pipeline import Pipeline, Statement, Wait, rows

_RECONNECT_SECONDS = 0.25
_TROUBLE = (
    psycopg.OperationalError, errors.InsufficientPrivilege, errors.ReadOnlySqlTransaction,
    errors.InFailedSqlTransaction, errors.DuplicateTable, errors.DataCorrupted, errors.IndexCorrupted,
)  # fmt: skip
"""Any other error on a live connection is a fault in a statement."""


class BusyError(StoreError):
    """A lock was not to be had in time."""


class Connection:
    def __init__(self, address: PostgresUrl, wait: Wait, on_reconnect: Callable[[], None]) -> None:
        self._address, self._wait, self._on_reconnect = address, wait, on_reconnect
        self._pipeline: Pipeline | None = None
        self._is_closed = False
        self._refusal = (0.0, "")
        """Until when not to connect again, and why."""

    @property
    def is_open(self) -> bool:
        return self._pipeline is not None and self._pipeline.is_open

    @property
    def queued(self) -> int:
        return 0 if self._pipeline is None else len(self._pipeline)

    def queue(self, sql: str, parameters: Sequence[Any] = ()) -> None:
        assert self._pipeline is not None
        try:
            self._pipeline.queue(sql, parameters)
        except psycopg.Error as error:
            raise self._explained(error) from None

    def flush(self) -> None:
        assert self._pipeline is not None
        try:
            self._pipeline.flush()
        except psycopg.Error as error:
            raise self._explained(error) from None

    def exchange(self, *batch: Statement) -> list[PGresult]:
        """One round trip, with all that is queued. The batch's results are the last."""
        assert self._pipeline is not None
        try:
            for sql, parameters in batch:
                self._pipeline.queue(sql, parameters)
            return self._pipeline.finish()
        except psycopg.Error as error:
            raise self._explained(error) from None

    def afresh(self, *batch: Statement) -> list[PGresult]:
        """For what may be sent twice and is part of no transaction, and so can move to a new connection."""
        may_be_stale = self.is_open
        self.open()
        try:
            return self.exchange(*batch)
        except Exception:
            if self.is_open or not may_be_stale:
                self.abandon()
                raise
        return self.afresh(*batch)

    def open(self) -> None:
        if self._is_closed:
            raise self.trouble("it is closed", StoreError)
        if not self.is_open:
            lost, self._pipeline = self._pipeline, self._connect()
            if lost is not None:
                lost.close()
                self._on_reconnect()

    def settle(self) -> None:
        """Reads what is queued to its end, whatever came of it."""
        if self._pipeline is not None:
            with suppress(psycopg.Error):
                self._pipeline.finish()

    def abandon(self) -> None:
        """Rolls back. A lost connection has done so by itself."""
        if self.queued:
            self.settle()
        if self._pipeline is not None and self._pipeline.is_open and self._pipeline.in_transaction:
            with suppress(psycopg.Error):
                self._pipeline.roll_back()

    def run_script(self, script: str) -> None:
        assert self._pipeline is not None
        try:
            self._pipeline.run_script(script)
        except psycopg.Error as error:
            raise self._explained(error) from None

    def close(self) -> None:
        self._is_closed = True
        if self._pipeline is not None:
            self._pipeline.close()

    def trouble(self, cause: str, kind: type[StoreError] = OutOfReachError) -> StoreError:
        return kind(f"cannot use the store at {self._address.name}: {cause}")

    def _connect(self) -> Pipeline:
        if time.monotonic() < self._refusal[0]:
            raise self.trouble(self._refusal[1])
        pipeline, started, path = None, time.monotonic(), (self._address.search_path,)
        try:
            pipeline = Pipeline(owner := self._dial(), self._wait)
            pipeline.preamble = statements.settings(for_session=False), path
            pipeline.queue(statements.FITNESS)
            [(backend, cause)] = rows(pipeline.finish()[-1])
            if cause is None:
                if backend == owner.info.backend_pid:  # A pooler makes that number up.
                    pipeline.preamble = None
                    pipeline.queue(statements.settings(for_session=True), path)
                    pipeline.finish()
                return pipeline
        except psycopg.Error as error:
            cause = _first_line(error)
        if pipeline is not None:
            pipeline.close()
        # Some reads hold the event loop while they connect, so connecting gets at most half of the time.
        now = time.monotonic()
        self._refusal = now + max(_RECONNECT_SECONDS, now - started), cause
        raise self.trouble(cause)

    def _dial(self) -> "psycopg.Connection[Any]":
        """On a thread, because looking up a name and trying each host both block."""
        outcome: Future[psycopg.Connection[Any]] = Future()
        ours, theirs = socket.socketpair()

        def dial() -> None:
            with theirs:
                try:
                    outcome.set_result(psycopg.connect(autocommit=True, **self._address.keywords))
                except Exception as error:
                    outcome.set_exception(error)

        with ours:
            Thread(target=dial, name="connect", daemon=True).start()
            try:
                while not outcome.done():
                    self._wait(ours.fileno(), select.POLLIN, 60)
            except BaseException:
                outcome.add_done_callback(lambda done: None if done.exception() else done.result().close())
                raise
        return outcome.result()

    def _explained(self, error: psycopg.Error) -> Exception:
        if not self.is_open:
            return self.trouble(_first_line(error))
        if not isinstance(error, _TROUBLE):
            return error
        is_busy = isinstance(error, errors.LockNotAvailable)
        return self.trouble(_first_line(error), BusyError if is_busy else StoreError)


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0]
