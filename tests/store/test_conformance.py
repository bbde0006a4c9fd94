"""What both drivers must do alike."""

import asyncio
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import product

import apsw
import psycopg
import pytest

from threadwork.errors import StoreError
from threadwork.runtime.changes import Changes
from threadwork.runtime.clock import SystemClock
from threadwork.runtime.cluster.changes import ClusterChanges
from threadwork.runtime.cluster.commits import ClusterCommitLoop
from threadwork.runtime.hooks import Hooks
from threadwork.runtime.seams import Seams
from threadwork.runtime.sqlite_commits import SqliteCommitLoop
from threadwork.store.schema import migrate

THINGS = """
    CREATE TABLE things (
        number INTEGER PRIMARY KEY AUTOINCREMENT,
        name TEXT UNIQUE, -- A remark's quote and semicolon; neither counts.
        amount INTEGER,
        share DOUBLE PRECISION,
        body BLOB
    );
"""
ADD = "INSERT INTO things (name) VALUES (?)"
BROKEN_RULE = (apsw.ConstraintError, psycopg.IntegrityError)


def commit_loop(db):
    kind, changes = (ClusterCommitLoop, ClusterChanges) if db.spans_machines else (SqliteCommitLoop, Changes)
    return kind(db, SystemClock(), changes(), Hooks(), Seams())


@pytest.fixture
def db(connect):
    db = connect()
    with db.migrating():
        db.apply_migration(1, THINGS)
    return db


def names(db):
    return db.column("SELECT name FROM things ORDER BY number")


@pytest.mark.parametrize(
    "row",
    [
        (None, None, None, None),
        ("", 0, 0.0, b""),
        ("\0a\1\1\0\1\2\0", 2**63 - 1, 1798230896000.3333, bytes(range(256))),
        ("'?$1 \\x00 é 🧵", -(2**63), -1e-300, b"\\x41" * 500_000),
    ],
    ids=["null", "empty", "control characters", "large"],
)
def test_values_come_back_as_they_went_in(db, row):
    db.execute("INSERT INTO things (name, amount, share, body) VALUES (?, ?, ?, ?)", row)
    assert repr(db.all("SELECT name, amount, share, body FROM things")) == repr([row])


def test_text_sorts_by_its_bytes(db):
    texts = ["b", "B", "a b", "ab", "a", "a\0", "a\1", "a\2", "a\0z", "_", "é", "Z"]
    with db.transaction():
        db.execute_many(ADD, zip(texts))
    assert db.column("SELECT name FROM things ORDER BY name") == sorted(texts)


def test_sums_truths_and_counts_are_plain_integers(db):
    db.execute("INSERT INTO things (amount) VALUES (?), (?)", (True, 2**40))
    row = db.one("SELECT sum(amount), max(amount) > 1, count(*), '?' FROM things WHERE ?", (True,))
    assert repr(row) == repr((2**40 + 1, 1, 2, "?"))
    assert db.execute("UPDATE things SET amount = 0") == 2
    assert db.execute("DELETE FROM things WHERE amount = 1") == 0


def test_a_list_of_texts_is_one_parameter(db):
    db.execute_many(ADD, zip("abc"))
    among = "SELECT name FROM things WHERE +name IN (SELECT value FROM json_each(?)) ORDER BY name"
    assert db.column(among, ('["a", "c", "x"]',)) == ["a", "c"]


def test_a_write_that_nobody_waits_for_is_seen_by_the_next_read(db):
    with db.transaction():
        db.execute_many(ADD, zip(map(str, range(2500))))
        assert db.value("SELECT count(*) FROM things") == 2500


def test_its_failure_keeps_the_transaction_from_committing(db):
    with pytest.raises(BROKEN_RULE), db.transaction():
        db.execute_many(ADD, zip("aab"))
        db.write("UPDATE things SET amount = 1")
    assert (names(db), db.execute("UPDATE things SET amount = 1")) == ([], 0)


def test_one_connection_writes_at_a_time(db, connect):
    other = connect()
    assert db.try_begin()
    assert not other.try_begin()
    assert names(other) == []
    db.rollback()
    assert other.try_begin()


def test_reads_see_one_moment(db, connect):
    with db.reading():
        assert names(db) == []
        connect().execute(ADD, ("a",))
        assert names(db) == []
    assert names(db) == ["a"]


def test_only_another_connections_writes_are_news(db, connect):
    other, before = connect(), db.foreign_commits()
    db.execute(ADD, ("own",))
    with other.transaction():
        names(other)
    assert db.foreign_commits() == before
    other.execute(ADD, ("foreign",))
    with db.transaction():
        assert db.foreign_commits() != before


def test_a_cursor_skips_no_row_of_concurrent_writers(db, connect):
    def write(writer, name):
        for number in range(50):
            writer.execute(ADD, (f"{name}{number}",))

    seen = [0]
    with ThreadPoolExecutor(3) as pool:
        writers = [pool.submit(write, connect(), name) for name in "abc"]
        done = False
        while not done:
            done = all(writer.done() for writer in writers)
            seen += db.column("SELECT number FROM things WHERE number > ? ORDER BY number", (seen[-1],))
    assert len(seen[1:]) == 150


def test_appended_rows_are_numbered_in_order_across_writers_and_rollbacks(db, connect):
    other, kept = connect(), []
    for turn, writer in enumerate([db, other, db, db, other]):
        with writer.transaction():
            writer.write("SAVEPOINT job")
            writer.append("things", "name", ("taken back",))
            writer.roll_back_to("job")
            for name in (f"{turn}a", f"{turn}b"):
                kept.append((writer.append("things", "name, amount", (name, turn)), name))
        writer.begin()
        writer.append("things", "name", ("never committed",))
        writer.rollback()
    assert db.all("SELECT number, name FROM things ORDER BY number") == kept
    with db.transaction():
        db.write("DELETE FROM things")
        assert db.append("things", "name", ("last",)) > kept[-1][0]


def test_a_row_is_amended_only_while_it_is_unwritten(db):
    with db.transaction():
        numbers = [db.append("things", "name, amount", (name, 0)) for name in "abc"]
        took = [db.amend("things", number, (number,)) for number in numbers]
        amounts = db.column("SELECT amount FROM things ORDER BY number")
        assert not db.amend("things", numbers[-1], (9,))
    assert amounts == [number * each for number, each in zip(numbers, took, strict=True)]
    assert took == [db.spans_machines, True, True]


def test_those_who_start_together_migrate_once(connect):
    connections = [connect() for _ in range(4)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(migrate, connections))
    assert [db.value("SELECT count(*) FROM runs") for db in connections] == [0] * 4


def test_no_change_to_a_table_that_rarely_changes_is_missed(connect):
    db, other = connect(), connect()
    migrate(db)
    rename = "UPDATE workspaces SET name = ?"

    def name():
        with db.reading():
            db.foreign_commits()
            return db.cached.value("SELECT name FROM workspaces")

    assert name() is None
    db.cached.change(
        "INSERT INTO workspaces (id, name, name_key, pubkey, created_at_ms) VALUES ('', 'own', '', ?, 0)",
        ("0" * 64,),
    )
    assert name() == "own"
    other.execute(rename, ("foreign",))
    assert name() == "foreign"
    db.begin()
    db.cached.change(rename, ("uncommitted",))
    assert name() == "uncommitted"
    db.write("SAVEPOINT job")
    db.cached.change(rename, ("taken back",))
    assert name() == "taken back"
    db.roll_back_to("job")
    assert name() == "uncommitted"
    db.rollback()
    assert name() == "foreign"


def test_a_store_of_a_newer_release_is_refused(db):
    with db.migrating():
        db.apply_migration(99, "DROP TABLE things")
    with pytest.raises(StoreError, match="newer release"):
        migrate(db)


@pytest.mark.parametrize("order", ["".join(pair) for pair in product("pst", repeat=2)])
async def test_a_job_fails_alone_however_late_its_failure_shows(db, order, caplog):
    """A job is posted, submitted, or submitted on trust that it seldom fails."""
    commits, answers = commit_loop(db), []
    db.execute(ADD, ("taken",))
    for way, texts in zip(order, (["lost", "taken"], ["kept"]), strict=True):

        def job(texts=texts):
            db.execute_many(ADD, zip(texts))

        if way == "p":
            asyncio.get_running_loop().call_soon(commits.post, job)
        else:
            answers.append(asyncio.ensure_future(commits.submit(job, seldom_fails=way == "t")))
    outcomes = await asyncio.gather(*answers, commits.submit(lambda: None), return_exceptions=True)
    assert names(db) == ["taken", "kept"]
    assert sum(isinstance(each, BROKEN_RULE) for each in outcomes) == (order[0] != "p")
    assert len(caplog.records) == (order[0] == "p")


async def test_many_failures_on_trust_run_no_job_more_than_twice(db):
    commits, tries = commit_loop(db), Counter()

    def job(number):
        tries[number] += 1
        if number % 2:
            raise ValueError(number)
        return db.append("things", "name", (str(number),))

    jobs = (commits.submit(partial(job, number), seldom_fails=True) for number in range(40))
    outcomes = await asyncio.gather(*jobs, return_exceptions=True)
    assert [error.args[0] for error in outcomes[1::2]] == [*range(1, 40, 2)]
    assert db.all("SELECT number, name FROM things ORDER BY number") == [
        *zip(outcomes[::2], map(str, range(0, 40, 2)), strict=True)
    ]
    assert max(tries.values()) == 2


def test_a_read_sees_what_was_deferred_or_appended(db):
    with db.transaction():
        numbers = [db.append("things", "name", (name,)) for name in "ab"]
        db.defer("UPDATE things SET name = ? WHERE number = ?", ("A", numbers[0]))
        numbers.append(db.append("things", "name", ("c",)))
        db.defer("UPDATE things SET name = ? WHERE number = ?", ("C", numbers[2]))
        assert db.all("SELECT number, name FROM things ORDER BY number") == [
            *zip(numbers, "AbC", strict=True)
        ]
        db.append("things", "name", ("d",))
    assert names(db) == ["A", "b", "C", "d"]


def test_a_rollback_drops_what_was_deferred(db):
    db.begin()
    db.defer(ADD, ("gone",))
    db.rollback()
    with db.transaction():
        db.defer(ADD, ("kept",))
        db.write("SAVEPOINT job")
        db.defer(ADD, ("gone too",))
        db.roll_back_to("job")
    assert names(db) == ["kept"]


def test_nothing_commits_without_a_deferred_write_that_failed(db):
    db.begin()
    for name in "aab":
        db.defer(ADD, (name,))
    with pytest.raises(BROKEN_RULE):
        names(db)
    with pytest.raises((*BROKEN_RULE, StoreError, psycopg.Error)):
        db.commit()
    db.rollback()
    assert names(db) == []
