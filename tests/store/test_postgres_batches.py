"""What the PostgreSQL driver does for a batch with many rows."""

from contextlib import closing

import pytest

from threadwork.store.postgres import run_numbers
from threadwork.store.postgres.driver import Postgres


@pytest.fixture
def db(postgres_url):
    with closing(Postgres(postgres_url)) as db:
        with db.migrating():
            db.apply_migration(
                1,
                "CREATE TABLE runs (number INTEGER PRIMARY KEY, id TEXT, status TEXT, wake_at_ms BIGINT);"
                " CREATE TABLE journal (run INTEGER, position INTEGER);",
            )
        yield db


def start(db, ids):
    db.begin_batch(locked=False)
    numbers = [db.append("runs", "id", (each,)) for each in ids]
    db.commit()
    return numbers


@pytest.mark.parametrize("escaped", [[], ['"', "\\", "\n", "\0", "\1", '","']])
def test_texts_are_stored_as_they_are(db, escaped):
    texts = ["", None, "NULL", "null", " a ", "{a,b}", "'", "é😀", "\x7f", "\u2028", *escaped]
    start(db, texts)
    assert db.column("SELECT id FROM runs ORDER BY number") == texts


def test_a_busy_server_draws_numbers_with_its_commits_and_uses_none_that_is_old(
    db, postgres_url, monkeypatch
):
    now, waits = [1.0], []
    monkeypatch.setattr(run_numbers, "monotonic", lambda: now[0])
    numbers = start(db, "a" * 20)
    db.writer.before_writing = lambda: waits.append(1)
    bursts = [20, 0, 0, 0, 15, 20, 0, 0, 0, 20, 20, 20]
    for count in bursts:
        now[0] += 0.05
        numbers += start(db, "a" * count)
    assert len(waits) == len(bursts), "one round trip for each commit, and no other"
    assert numbers == sorted(set(numbers))

    with closing(Postgres(postgres_url)) as other:
        other.foreign_commits()
        [elsewhere] = start(other, "b")
    now[0] += 0.26
    assert start(db, "c")[0] > elsewhere
