"""An engine whose connection, or whose database, goes away."""

import asyncio
import json
import select
import socket
import threading
from contextlib import closing, suppress

import pytest
from postgres import connect
from waiting import until
from yarl import URL

from threadwork import Context, skill
from threadwork.errors import StoreError
from threadwork.store.database import CommitInDoubtError
from threadwork.store.postgres import statements
from threadwork.store.postgres.driver import Postgres
from threadwork.store.schema import migrate

FLOW = json.dumps(
    {
        "name": "flow",
        "steps": [
            {"id": "one", "action": "run_skill", "skill": "work", "repeatable": False},
            {"id": "two", "action": "run_skill", "skill": "work", "repeatable": False},
            {"id": "say", "action": "send_message", "text": "done"},
        ],
    }
)


class Work:
    def __init__(self):
        self.calls, self.entered, self.go = [], asyncio.Event(), asyncio.Event()

        @skill("work")
        async def work(ctx: Context):
            self.calls.append(ctx.effect_id)
            self.entered.set()
            await self.go.wait()
            return {}

        self.skill = work


async def despite_outage(act):
    while True:
        with suppress(StoreError):
            return await act()
        await asyncio.sleep(0.05)


async def assert_ended_once(session, run, work):
    view = await despite_outage(lambda: session.runs.get(run, wait=40))
    assert view.status == "succeeded", view
    assert len(work.calls) == len(set(work.calls)) == 2
    assert len((await session.runs.find()).items) == 1
    assert [each.content for each in (await session.channels.timeline("general", kinds=[9])).items] == [
        "done"
    ]
    assert "late_result" not in str(await session.runs.journal(run))


class Wire:
    """Stands between the engine and PostgreSQL, and can lose a writer's next `request` or `answer`."""

    def __init__(self, url):
        self._target, self._listener = URL(url), socket.create_server(("127.0.0.1", 0))
        self.url = str(self._target.with_host("127.0.0.1").with_port(self._listener.getsockname()[1]))
        self.loses, self.refusals, self.losses = None, 0, 0
        self.arrive, self.late_answer = threading.Event(), b""
        threading.Thread(target=self._serve, daemon=True).start()

    def close(self):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _serve(self):
        with suppress(OSError):
            while True:
                client = self._listener.accept()[0]
                if self.refusals:
                    self.refusals -= 1
                    client.close()
                else:
                    threading.Thread(target=self._relay, args=(client,), daemon=True).start()

    def _relay(self, client):
        server, writes = socket.create_connection((self._target.host, self._target.port or 5432)), False
        with client, server, suppress(ConnectionError):
            while True:
                source = select.select([client, server], [], [])[0][0]
                if not (data := source.recv(1 << 16)):
                    return
                writes = writes or b"pg_advisory" in data
                if writes and self.loses == "its way" and source is client:
                    self._hold_back(client, server, data)
                    return
                if writes and self.loses == ("request" if source is client else "answer"):
                    self.loses, self.losses = None, self.losses + 1
                    return
                (server if source is client else client).sendall(data)

    def _hold_back(self, client, server, data):
        """The client gives up on a request, which reaches PostgreSQL only after `arrive`."""
        self.loses = None
        while not data.endswith(b"S\0\0\0\4"):
            data += client.recv(1 << 16)
        client.close()
        self.arrive.wait()
        server.sendall(data)
        while not self.late_answer[-6:].startswith(b"Z\0\0\0\5"):
            self.late_answer += server.recv(1 << 16)


@pytest.mark.parametrize("refusals", [0, 2], ids=["back at once", "back later"])
@pytest.mark.parametrize("lost", ["request", "answer"])
async def test_a_commit_whose_outcome_is_unknown_happens_once(postgres_url, open_host, lost, refusals):
    with closing(Wire(postgres_url)) as wire:
        work = Work()
        host = await open_host(wire.url, work.skill)
        session, db = host.operator(), host.wiring.db
        await session.workflows.publish(FLOW)

        def lose_next_commit():
            def commit():
                del db.commit
                wire.loses, wire.refusals = lost, refusals
                db.commit()

            db.commit = commit

        while not host.wiring.commits.idle:
            await host.wiring.commits.progress()
        lose_next_commit()
        run = (await session.runs.start("flow")).id
        await work.entered.wait()
        lose_next_commit()
        work.go.set()
        await assert_ended_once(session, run, work)
        assert wire.losses == 2


async def test_a_commit_in_doubt_keeps_its_consequences_when_its_job_posted_another(postgres_url, open_host):
    with closing(Wire(postgres_url)) as wire:
        wiring = (await open_host(wire.url)).wiring
        commits, db, followed = wiring.commits, wiring.db, []

        def commit():
            del db.commit
            wire.loses, wire.refusals = "answer", 2
            db.commit()

        def job():
            db.write("INSERT INTO removed_runs (id) VALUES ('once')")
            commits.after_commit(lambda: followed.append("commit"))
            commits.on_rollback(lambda: followed.append("rollback"))
            commits.post(lambda: None)
            db.commit = commit

        await commits.submit(job)
        assert (followed, wire.losses) == (["commit"], 1)


async def test_a_commit_that_arrives_after_it_was_given_up_is_refused(postgres_url):
    with closing(Wire(postgres_url)) as wire, closing(Postgres(wire.url)) as db:
        migrate(db)
        db.begin_batch(locked=False)
        db.defer("INSERT INTO clock_mark (id, at_ms) VALUES (1, ?)", (5,))
        wire.loses = "its way"
        with pytest.raises(CommitInDoubtError) as doubt:
            db.commit()
        assert not doubt.value.resolve()
        wire.arrive.set()
        await until(lambda: b"another server came first" in wire.late_answer)
        assert db.all("SELECT at_ms FROM clock_mark") == []


async def test_a_connection_that_is_cut_while_idle_fails_no_request(postgres_url, open_host):
    host = await open_host(postgres_url)
    session = host.operator()
    for act in (lambda: session.channels.post("general", "hello"), session.runs.find):
        with connect(postgres_url) as other:
            other.execute(
                "SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity"
                " WHERE datname = current_database() AND application_name = 'threadwork'"
            )
        await act()
    assert len((await session.channels.timeline("general", kinds=[9])).items) == 1


@pytest.mark.parametrize("writes", [1, 900], ids=["between statements", "within a pipeline"])
def test_a_frozen_writer_is_cut_off_and_its_late_commit_fails(postgres_url, monkeypatch, writes):
    monkeypatch.setattr(
        statements,
        "CUT_OFF_SILENT_WRITER",
        statements.CUT_OFF_SILENT_WRITER.replace("5 seconds", "0 seconds"),
    )
    with closing(Postgres(postgres_url)) as frozen, closing(Postgres(postgres_url)) as other:
        migrate(frozen)
        frozen.begin()
        frozen.execute_many(
            "INSERT INTO removed_runs (id) VALUES (?)", [(f"{n:0200}",) for n in range(writes)]
        )
        other.execute("INSERT INTO removed_runs (id) VALUES ('other')")
        for _ in range(2):  # No later part of the transaction runs by itself.
            with pytest.raises(StoreError):
                frozen.execute("INSERT INTO removed_runs (id) VALUES ('late')")
        with pytest.raises(StoreError):
            frozen.commit()
        frozen.rollback()
        assert frozen.column("SELECT id FROM removed_runs") == ["other"]


async def test_servers_ride_out_a_crash_of_the_database(own_postgres, open_host):
    work = Work()
    hosts = [await open_host(own_postgres.url, work.skill) for _ in range(2)]
    session = hosts[0].operator()
    await session.workflows.publish(FLOW)
    run = (await session.runs.start("flow")).id
    await work.entered.wait()
    own_postgres("stop", "-m", "immediate")
    work.go.set()
    with pytest.raises(StoreError, match=r"cannot use the store at postgresql://127\.0\.0\.1"):
        await session.runs.start("flow")
    await asyncio.to_thread(own_postgres, "start")
    await assert_ended_once(await despite_outage(lambda: asyncio.sleep(0, hosts[1].operator())), run, work)


async def test_what_was_read_while_a_commit_was_in_doubt_is_read_again(postgres_url, open_host, monkeypatch):
    """The commit is slow, as when it waits for a standby, and its connection is cut meanwhile."""
    monkeypatch.setitem(statements.SETTINGS, "lock_timeout", "20s")
    host = await open_host(postgres_url, role="visitor")
    session, wiring = host.operator(), host.wiring
    db, member = wiring.db, session.access.member

    def is_marked():
        with wiring.runs.reading():
            return db.cached.value("SELECT reset_at_ms FROM members WHERE id = ?", (member.id,)) == 7

    def wait(descriptor, events, seconds):
        while not (waiters() or select.select([descriptor], [], [], 0.01)[0]):
            pass
        if waiters():
            db.writer.wait = usual_wait
            return False
        return True

    def job():
        db.cached.change("UPDATE members SET reset_at_ms = 7 WHERE id = ?", (member.id,))
        db.writer.wait = wait

    def waiters():
        return admin.execute(
            "SELECT count(*) FROM pg_locks JOIN pg_database ON oid = database"
            " WHERE NOT granted AND datname = current_database()"
        ).fetchone()[0]

    usual_wait = db.writer.wait
    with connect(postgres_url) as admin:
        admin.execute(
            "CREATE FUNCTION stall() RETURNS trigger LANGUAGE plpgsql AS"
            " $$ BEGIN PERFORM pg_advisory_xact_lock(1); RETURN NULL; END $$;"
            " CREATE CONSTRAINT TRIGGER stall AFTER UPDATE ON members INITIALLY DEFERRED"
            " FOR EACH ROW EXECUTE FUNCTION stall(); SELECT pg_advisory_lock(1)"
        )
        written = asyncio.ensure_future(wiring.commits.submit(job))
        await until(lambda: waiters() == 2)  # The commit, and the question whether it was made.
        assert not is_marked()
        admin.execute("SELECT pg_advisory_unlock(1)")
        await written
    assert is_marked()
