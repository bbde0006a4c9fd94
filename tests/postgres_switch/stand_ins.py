"""Gives each SQLite file that the engine would open a PostgreSQL schema in its place.

A schema is emptied and used again once its file has gone, because a migration takes half a second.
"""

import os
from contextlib import closing
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import psycopg

from threadwork.store import locations, migration_to_postgres
from threadwork.store.postgres.driver import Postgres
from threadwork.store.postgres.numbering import continue_numbering
from threadwork.store.schema import migrate
from threadwork.store.sqlite import Sqlite
from threadwork.testing.world import World

VARIABLE = "TEST_STAND_INS"


def prepare(database):
    os.environ[VARIABLE] = database
    with _connect() as registry:
        registry.execute("CREATE TABLE stand_ins (number serial, path text UNIQUE)")


def install():
    locations.Sqlite = _open
    to_template = World.to_template

    async def to_template_of_rows(world):
        files, path = await to_template(world), world.wiring.folder / "threadwork.db"
        with closing(_open(path)) as source, closing(Sqlite(path)) as target:
            migrate(target)
            _copy(source, target)
        return files | {Path(path.name): path.read_bytes()}

    World.to_template = to_template_of_rows


def release(folder):
    with _connect() as registry:
        registry.execute("UPDATE stand_ins SET path = NULL WHERE starts_with(path, %s)", [f"{folder}/"])


def _connect():
    return closing(psycopg.connect(os.environ[VARIABLE], autocommit=True))


def _open(path):
    path, database = path.resolve(), os.environ[VARIABLE]
    with _connect() as registry:
        registry.execute("SELECT pg_advisory_lock(0)")
        known = registry.execute("SELECT number, path FROM stand_ins").fetchall()
        free = [number for number, user in known if user is None or not Path(user).exists()]
        number = next((number for number, user in known if user == str(path)), None)
        is_new = number is None or number in free
        if number is None and free:
            number = free[0]
        elif number is None:
            number = registry.execute("INSERT INTO stand_ins DEFAULT VALUES RETURNING number").fetchone()[0]
            registry.execute(f"CREATE SCHEMA store_{number}")
        db = Postgres(f"{database}{'&' if '?' in database else '?'}options=-csearch_path%3Dstore_{number}")
        if is_new:
            _fill(db, path)
            registry.execute("UPDATE stand_ins SET path = %s WHERE number = %s", [str(path), number])
    return db


def _fill(db, path):
    """With the rows of the file, if it is a store that a test has laid there."""
    migrate(db)
    with db.transaction():
        db.write("SET LOCAL synchronous_commit = off")
        db.write("ALTER TABLE admin_log DISABLE TRIGGER USER")  # They keep an earlier test's rows.
        db.write("TRUNCATE admin_log")
        db.write("ALTER TABLE admin_log ENABLE TRIGGER USER")
        for table in reversed(_tables()):
            db.write(f"DELETE FROM {table.name}")
        path.touch()
        with closing(Sqlite(path)) as source:
            for table in migration_to_postgres.tables(source):
                migration_to_postgres.copy_rows(table, source, db)
        continue_numbering(db, {})
    path.write_bytes(b"")


def _copy(source, target):
    with target.transaction():
        for table in _tables():
            migration_to_postgres.copy_rows(table, source, target)


@cache
def _tables():
    with TemporaryDirectory() as folder, closing(Sqlite(Path(folder, "model.db"))) as model:
        migrate(model)
        return migration_to_postgres.tables(model)
