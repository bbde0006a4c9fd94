"""What servers on one database share, and what each must be given."""

import shutil
from contextlib import suppress

import pytest

from threadwork.app.config import Server
from threadwork.app.host import Host, Options
from threadwork.errors import InvalidError, RateLimitedError, StoreError, ThreadworkError
from threadwork.runtime.limits.shared_rates import EXCHANGE_MS, SharedRates
from threadwork.runtime.workers import CLUSTER_LEASE_MS
from threadwork.server.limits import Limits
from threadwork.store.locations import open_database, parse_location
from threadwork.testing.clock import VirtualClock


@pytest.fixture
async def pair(postgres_url, tmp_path):
    """Two runtimes, which poll nothing, and their one clock."""
    clock = VirtualClock()
    options = Options(folder=tmp_path, database=postgres_url, role="service", clock=clock, alone=True)
    one, other = [(await Host.open(options)).wiring for _ in range(2)]
    yield one, other, clock
    one.lifecycle.abort()
    other.lifecycle.abort()


async def test_a_server_without_the_keys_is_refused_until_it_has_them(postgres_url, open_host, tmp_path):
    await open_host(postgres_url)
    with pytest.raises(StoreError, match="needs the same keys/"):
        await open_host(postgres_url, folder="second")
    shutil.copytree(tmp_path / "data/keys", tmp_path / "second/keys")
    second = await open_host(postgres_url, folder="second")
    assert (await second.operator().channels.post("general", "hello")).content == "hello"


def commits_seen_by(db):
    db.foreign_commits()
    return db.news.counts.commits


async def test_rate_limits_count_the_requests_of_all_servers(pair):
    one, other, clock = pair
    first, second = (
        Limits(Server(member_rate="10/min"), shared=SharedRates(each.db, each.commits))
        for each in (one, other)
    )

    def allowed(limits, requests, member="ana"):
        count = 0
        for _ in range(requests):
            with suppress(RateLimitedError):
                limits.spend(workspace="w", member=member)
                count += 1
        return count

    commits = commits_seen_by(other.db)
    assert allowed(first, 7) == 7
    while commits_seen_by(other.db) == commits:
        await one.changes.wait()
    assert commits_seen_by(other.db) == commits + 1
    assert (allowed(second, 7), allowed(second, 7, "bo")) == (3, 7)
    commits = commits_seen_by(one.db)
    while commits_seen_by(one.db) == commits:
        await other.changes.wait()
    clock.jump_to(clock.now() + EXCHANGE_MS)
    assert allowed(first, 1) == 0
    clock.jump_to(clock.now() + 6000)
    assert allowed(first, 3) == 1


async def test_after_an_outage_everyone_gets_time_to_renew_a_lease(pair):
    one, other, clock = pair
    clock.jump_to(clock.now() + 10 * CLUSTER_LEASE_MS)
    verdicts = []
    for _ in range(3):
        verdicts.append(await one.commits.submit(one.workers.gone))
        clock.jump_to(clock.now() + 2000)
    assert verdicts == [[], [], [other.workers.id]]


async def test_backup_says_what_to_use_instead(postgres_url, open_host, tmp_path):
    with pytest.raises(InvalidError, match="pg_dump"):
        await (await open_host(postgres_url)).back_up(tmp_path / "backup")


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://ana:hunter2@{server}/no_such_database",
        "postgres://{server}/no_such_database?password=hunter2",
        "postgresql://ana:x@hunter2@{server}/store",
        "postgresql://ana:hunter2/hunter2@{server}/store",
        "postgresql://ana:12/hunter2@{server}/store",
        "postgresql://ana:hunter2%zz@{server}/store",
        "postgresql://ana:hunter2@{server}/store?no_such_key=1",
        "postgresql://ana:hunter2@[::1/store",
        "postgresql+psycopg://ana:hunter2@{server}/store",
        "ana:hunter2@{server}/store",
    ],
)
def test_no_error_shows_a_password(postgres_database, url):
    server = postgres_database.split("/")[2].rpartition("@")[2]
    with pytest.raises(ThreadworkError, match="postgresql://") as caught:
        open_database(parse_location(url.format(server=server)))
    error = caught.value
    assert "hunter2" not in f"{error} {error.__cause__} {error.__context__}"


def test_a_schema_that_is_missing_is_named_as_the_cause(postgres_url):
    with pytest.raises(StoreError, match="no schema of its search_path exists"):
        open_database(f"{postgres_url}_missing")
