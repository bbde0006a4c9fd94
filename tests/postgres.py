"""Databases of the tests' own, on the PostgreSQL at TEST_POSTGRES_URL (by default, this machine's)."""

import os
import shutil
import socket
import subprocess
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import psycopg
import pytest
from yarl import URL

SERVER = os.environ.get("TEST_POSTGRES_URL") or "postgresql://127.0.0.1:5432/postgres"


def connect(url):
    return closing(psycopg.connect(url, autocommit=True))


@contextmanager
def scratch_database():
    """Its default collation is not by bytes, as most that people have are not."""
    name = f"threadwork_test_{os.urandom(6).hex()}"
    with connect(SERVER) as server:
        server.execute(f"CREATE DATABASE {name} TEMPLATE template0 LOCALE_PROVIDER icu ICU_LOCALE 'en-US'")
    try:
        yield str(URL(SERVER).with_path(name, keep_query=True))
    finally:
        with connect(SERVER) as server:
            server.execute(f"DROP DATABASE {name} WITH (FORCE)")


def new_schema(database):
    """The URL of an empty schema."""
    name = f"store_{os.urandom(6).hex()}"
    with connect(database) as connection:
        connection.execute(f"CREATE SCHEMA {name}")
    return f"{database}{'&' if '?' in database else '?'}options=-csearch_path%3D{name}"


def table_names(db):
    """Of a store on either database, without the driver's own."""
    if db.spans_machines:
        names = db.column("SELECT tablename FROM pg_tables WHERE schemaname = current_schema()")
    else:
        names = db.column("SELECT name FROM pragma_table_list WHERE type = 'table' AND schema = 'main'")
    return {*names} - {"sqlite_sequence", "sqlite_schema", "last_commits", "commit_counts", "schema_version"}


@pytest.fixture(scope="session")
def postgres_database():
    try:
        psycopg.connect(SERVER).close()
    except psycopg.OperationalError:
        pytest.skip("no PostgreSQL answers; start one, or set TEST_POSTGRES_URL")
    with scratch_database() as database:
        yield database


@pytest.fixture
def postgres_url(postgres_database):
    return new_schema(postgres_database)


@pytest.fixture
def own_postgres():
    """Returns `pg_ctl` for a cluster that may be stopped, with its `.url`, and `.run` for its programs."""
    initdb = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    if initdb is None:
        pytest.skip("initdb is not installed")
    user = "nobody" if os.getuid() == 0 else None  # PostgreSQL refuses to run as root.
    with TemporaryDirectory() as folder, socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
        free.close()
        if user:
            shutil.chown(folder, user)

        def run(program, *arguments):
            command = [Path(initdb).resolve().with_name(program), *arguments]
            subprocess.run(command, user=user, cwd=folder, check=True, stdout=subprocess.DEVNULL)

        def control(*arguments):
            run("pg_ctl", "-D", "data", "-l", "log", "-o", f"-p {port} -h 127.0.0.1 -k {folder}", *arguments)

        run("initdb", "--no-sync", "--auth=trust", "--username=test", "--encoding=UTF8", "--locale=C", "data")
        control("start")
        control.url, control.run = f"postgresql://test@127.0.0.1:{port}/postgres", run
        yield control
        control("stop", "-m", "immediate")
