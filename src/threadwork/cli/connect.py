"""From the common options to a session: on the data directory, or with `--url` on a server."""

import os
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager, closing
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from threadwork.cli import output
from threadwork.cli.common import Common
from threadwork.cli.exits import UsageError
from threadwork.errors import InvalidError, NotFoundError

if TYPE_CHECKING:
    from threadwork.app.config import Config
    from threadwork.app.host import Host, Role
    from threadwork.service.session import Session
    from threadwork.skills.base import Skill
    from threadwork.skills.remote.processes.modules import SkillModules
    from threadwork.store.locations import Location


@asynccontextmanager
async def open_session(common: Common, *, create: bool = False) -> AsyncIterator["Session"]:
    """For a command that runs no step. Only with `create` is a missing store made."""
    if common.url is None:
        async with open_host(common, create=create) as host:
            yield host.operator(common.member, common.workspace)
        return
    if common.token is None:
        raise UsageError("--url needs --token, or THREADWORK_TOKEN; `threadwork token NAME` makes one")
    if common.member or common.workspace:
        raise UsageError("--as and --workspace do not go with --url: the token names both")
    async with import_module("threadwork.client").Client(common.url, common.token) as client:
        yield client


@asynccontextmanager
async def open_with_entrances(common: Common) -> AsyncIterator["Session"]:
    """For a command that gives or changes a way in, and so must know of `[mail]` and `[sso]`."""
    if common.url is not None:
        async with open_session(common) as session:
            yield session
        return
    from threadwork.app.config import Config, load_config

    written = load_config(common.config)
    async with open_host(common, config=Config(mail=written.mail, sso=written.sso)) as host:
        yield host.operator(common.member, common.workspace)


@asynccontextmanager
async def open_listing(common: Common) -> AsyncIterator["Session"]:
    """For a list that is empty before first use. With no store, it reads a new one that is thrown away."""
    if common.url is not None or (absence := _absence(database_location(common))) is None:
        async with open_session(common) as session:
            yield session
        return
    from tempfile import TemporaryDirectory

    from threadwork.app.host import Host, Options

    output.note((f"There is no store at {absence} yet.", "dim"))
    with TemporaryDirectory() as folder:
        host = await Host.open(Options(folder=Path(folder), alone=True))
        try:
            yield host.operator(common.member, common.workspace)
        finally:
            await host.close()


@asynccontextmanager
async def open_host(
    common: Common,
    role: "Role" = "visitor",
    *,
    config: "Config | None" = None,
    skills: Sequence["Skill"] = (),
    create: bool = False,
    drain_seconds: float = 0,
    before_work: "Callable[[Host], Awaitable[None]] | None" = None,
) -> AsyncIterator["Host"]:
    """For a command that works only on the data directory."""
    _refuse_url(common)
    from threadwork.app.config import Config
    from threadwork.app.host import Host, Options

    database = database_location(common) if create else existing_location(common)
    is_overruled = common.database is None and os.environ.get("THREADWORK_DATABASE")
    if role == "service" and is_overruled and _absence(database):
        raise UsageError(
            f"--data sets THREADWORK_DATABASE aside, so this would serve a new SQLite store in {common.data}."
            " To serve that database, give --database too, or name the directory in THREADWORK_DATA;"
            " for a new store, unset the variable"
        )

    async def opened(host: "Host") -> None:
        if host.is_new:
            owner, db = host.operator().access.member.name, host.storage.db
            place = db.name if db.spans_machines else common.data
            output.note((f"Made a workspace in {place}, with {owner} as its owner.", "dim"))
        if before_work is not None:
            await before_work(host)

    host = await Host.open(
        Options(
            folder=common.data,
            role=role,
            database=database,
            skills=(*skills,),
            config=config or Config(),
            before_work=opened,
        )
    )
    try:
        yield host
    finally:
        await host.close(drain_seconds)


def load_skills(common: Common, files: Sequence[Path] | None = None) -> tuple["Config", list["Skill"]]:
    """The configuration, with its skills and those of `--skills`."""
    config = read_config(common)
    return config, config.load_skills(files or ())


def read_config(common: Common) -> "Config":
    """From now on, what skills print goes to standard error."""
    from threadwork.app.config import load_config

    output.reserve_stdout()
    return load_config(common.config)


def isolate_skills(
    config: "Config", files: Sequence[Path] | None, database: "Location | None" = None
) -> "SkillModules":
    """As `load_skills`, for a command that stays up: Python skills get processes of their own."""
    from threadwork.skills.programs.environment import python_variables
    from threadwork.skills.remote.processes.modules import SkillModules

    environment = python_variables(
        uses_postgres=not isinstance(database, Path | None),
        uses_bucket=bool(config.blobs.url) or (database is not None and _remembers_bucket(database)),
    )
    paths = (*config.skill_modules, *(files or ()))
    return SkillModules(paths, config.skills.values(), config.process_limits, environment)


def _remembers_bucket(location: "Location") -> bool:
    from threadwork.store.blob_location import remembered
    from threadwork.store.locations import open_database

    if isinstance(location, Path) and not location.exists():
        return False
    with closing(open_database(location)) as db:
        return bool(db.schema_version() and remembered(db).url)


def has_store(common: Common) -> bool:
    return _absence(database_location(common)) is None


def existing_location(common: Common) -> "Location":
    _refuse_url(common)
    location = database_location(common)
    if (absence := _absence(location)) is not None:
        raise NotFoundError(f"there is no store at {absence}; `run` makes one, and --data names another")
    return location


def database_location(common: Common) -> "Location":
    from threadwork.app.host import DATABASE_NAME

    if common.database is None:
        return common.data / DATABASE_NAME
    return location_in("--database", common.database)


def location_in(option: str, url: str) -> "Location":
    from threadwork.store.locations import parse_location

    try:
        return parse_location(url)
    except InvalidError as error:
        raise UsageError(f"{option}: {error}") from None


def _absence(location: "Location") -> str | None:
    """The name of the place, if no store is there."""
    from threadwork.store.locations import open_database

    if isinstance(location, Path):
        return None if location.exists() else str(location)
    with closing(open_database(location)) as db:
        return None if db.schema_version() else db.name


def _refuse_url(common: Common) -> None:
    if common.url is not None:
        raise UsageError("this command works on the data directory, and cannot go to a server (--url)")
