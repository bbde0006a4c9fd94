import secrets
import shutil
import signal
import subprocess
import sys
from contextlib import AsyncExitStack

import msgspec
import pytest
from processes import COMMAND

from threadwork.app.host import Host, Options
from threadwork.app.operator.keys import SEALED_COLUMNS, list_keys, rotate_keys, wrap_keys
from threadwork.app.operator.workspaces import add_workspace
from threadwork.errors import ConflictError, StoreError
from threadwork.runtime.secrets import SIGNING_KEY
from threadwork.schemas import export as d
from threadwork.skills.programs import environment
from threadwork.store.migration_to_postgres import tables
from threadwork.store.schema import migrate
from threadwork.store.sqlite import Sqlite
from threadwork.workspace.export_verifier import UnverifiedError, verify
from threadwork.workspace.keys import SigningKey, fresh_pubkey, fresh_secret
from threadwork.workspace.timeline.search import Filter

ONE, TWO = secrets.token_hex(32), secrets.token_hex(32)
SAY = "name: say\nsteps: [{id: say, action: send_message, text: Hello}]"
HOOKED = "name: hooked\ntrigger: {on: webhook}\nsteps: [{id: say, action: send_message, text: Hello}]"
KILLED = """
import os, signal
from threadwork.cli import main
from threadwork.app.operator import keys

seal = keys._seal
keys._seal = lambda *given: (seal(*given), os.kill(os.getpid(), signal.SIGKILL))
main()
"""


@pytest.fixture
def master(monkeypatch):
    return lambda text: monkeypatch.setenv("THREADWORK_MASTER_KEY", text)


@pytest.fixture
async def server(tmp_path):
    """Each call is one more process on the same store. Those with another `folder` share no key files."""
    async with AsyncExitStack() as stack:

        async def server(folder="data", **options):
            defaults = {"database": tmp_path / "store.db", "role": "service", "first_owner": "ana"}
            host = await Host.open(Options(folder=tmp_path / folder, **defaults | options))
            stack.push_async_callback(host.close)
            return host

        yield server


async def said(host, workspace=None):
    session = host.operator(workspace=workspace)
    await session.workflows.publish(SAY)
    run = await session.runs.start("say")
    assert (await session.runs.get(run.id, wait=20)).status == "succeeded"
    return run.id


async def exported(host, run):
    return msgspec.json.encode(await host.operator().audit.export(run))


def secret(host, name="token"):
    access = host.operator().access
    return access.read(lambda: host.wiring.secrets.look_up(access.workspace.id))(name)


def rotate(host, **options):
    return rotate_keys(host, host.operator().access, **options)


async def test_with_a_master_key_a_new_server_or_workspace_needs_no_files(server, master, tmp_path):
    master(ONE)
    first, second = await server(), await server("other")
    await first.operator().secrets.set("token", "12345")
    await add_workspace(first, "later", "bo")
    await said(second, "later")
    assert secret(second) == "12345"
    assert not [*tmp_path.glob("*/keys")]


async def test_files_move_under_a_mounted_key_which_is_then_changed(server, master, monkeypatch, tmp_path):
    host = await server()
    await host.operator().secrets.set("token", "12345")
    with pytest.raises(ConflictError, match="no master key"):
        await wrap_keys(host)
    (mounted := tmp_path / "mounted").write_bytes(f"\ufeff{ONE.upper()}\r\n\r\n".encode())
    monkeypatch.setenv("THREADWORK_MASTER_KEY_FILE", str(mounted))
    await wrap_keys(host)
    mounted.write_text(f"{TWO}\n{ONE}\n")
    await wrap_keys(host)
    mounted.write_text(TWO)
    assert secret(await server("other")) == "12345"

    monkeypatch.delenv("THREADWORK_MASTER_KEY_FILE")
    assert secret(await server()) == "12345"  # It still has the files.
    for given, problem in [("", "set THREADWORK_MASTER_KEY"), (ONE, "is not the one"), (ONE[1:], "64 hex")]:
        master(given)
        for work in (rotate(host), add_workspace(host, "later", "bo")):
            with pytest.raises(StoreError, match=problem) as raised:
                await work
            assert ONE[1:] not in str(raised.value) and "remove" not in str(raised.value)


def test_no_program_gets_the_master_key(monkeypatch):
    for name in ("THREADWORK_MASTER_KEY", "THREADWORK_MASTER_KEY_FILE"):
        monkeypatch.setenv(name, ONE)
    given = (
        environment.harmless_variables()
        | environment.python_variables(uses_postgres=False, uses_bucket=False)
        | environment.agent_variables(opens_store=False)
    )
    assert ONE not in given.values()


async def test_another_server_follows_a_rotation_and_old_evidence_verifies(server, master):
    master(ONE)
    first, second = await server(), await server("other")
    session = second.operator()
    workspace = session.access.workspace
    await session.secrets.set("token", "12345")
    run, old = await said(second), workspace.pubkey
    before = await exported(second, run)
    await rotate(first)
    new = (await rotate(first)).pubkey
    later = await said(second)

    assert secret(second) == "12345"
    assert verify(before, old).key == old
    for each in (run, later):
        after = await exported(second, each)
        assert verify(after, old).key == verify(after, new).key == new
    assert {event["pubkey"] for event in msgspec.json.decode(after)["events"]} == {new}
    with pytest.raises(UnverifiedError, match="not the one that was given"):
        verify(after, fresh_pubkey())
    general = workspace.channels.find("general").id
    for key in (old, new):
        wanted = Filter(authors=frozenset([key]), kinds=frozenset([9]), limit=9)
        assert [each.event.content for each in workspace.timeline.search(wanted, [general], 99) if each] == [
            "Hello"
        ]
    with pytest.raises(ConflictError, match="workspace's own"):
        await session.members.add("bo", pubkey=old)
    await session.audit.erase(run)
    assert verify(await exported(second, run), old).erased
    assert [each.kept_in for each in list_keys(session.access)] == [None, None, "database"]


async def test_a_stranger_cannot_claim_to_succeed_the_workspace(server):
    host = await server()
    export = await host.operator().audit.export(await said(host))
    own, (secret, pubkey) = export.workspace.pubkey, fresh_secret()
    stranger, claim = SigningKey(pubkey, lambda: secret, "memory"), d.EarlierKey(own, 0, "")
    claim.sig = stranger.sign(claim.digest(pubkey))
    export.workspace = d.Signer("default", pubkey, [claim])
    export.seal.parts = d.digests_of_parts(msgspec.structs.asdict(export))
    export.seal.sig = stranger.sign(export.seal.digest(pubkey))
    with pytest.raises(UnverifiedError, match="did not hand over"):
        verify(msgspec.json.encode(export), own)


@pytest.mark.parametrize("leaked", [False, True])
async def test_what_is_sealed_or_derived(server, master, leaked):
    master(ONE)
    host = await server()
    session, db = host.operator(), host.storage.db
    workspace, member = session.access.workspace, session.access.member.id
    await session.secrets.set("token", "12345")
    await session.workflows.publish(HOOKED)
    await session.hooks.rotate("hooked")
    await session.subscriptions.add("https://receiver.test/events")
    old, signing = workspace.keys.sealer, secret(host, SIGNING_KEY)
    device = (member, old.seal("{}", f"device/{member}/d"))
    insert = "INSERT INTO push_devices (member, id, label, sealed, created_at_ms) VALUES (?, 'd', '', ?, 0)"
    await host.storage.commits.submit(lambda: db.execute(insert, device))

    def stored():
        selects = (f"SELECT {each.column}, {each.purpose} FROM {each.table}" for each in SEALED_COLUMNS)
        return [row for select in selects for row in db.all(select)]

    texts = [old.unseal(*row) for row in stored()]
    await rotate(host, leaked=leaked)
    new = workspace.keys.sealer
    assert len(texts) == len(SEALED_COLUMNS)
    assert [new.unseal(*row) for row in stored()] == (texts[:-1] if leaked else texts)
    for row in stored():
        with pytest.raises(StoreError):
            old.unseal(*row)
    assert (secret(host, SIGNING_KEY) != signing) is leaked
    assert (new.derive("web push") != old.derive("web push")) is leaked
    if not leaked:
        assert new.unseal(old.seal("a link", "mail/1"), "mail/1") == "a link"


async def test_a_secret_opens_though_a_leaked_key_is_replaced_while_it_is_read(server, master, tmp_path):
    master(ONE)
    host = await server(alone=True)
    await host.operator().secrets.set("token", "12345")
    store, workspace = host.wiring.secrets, host.operator().access.workspace
    words = "keys", "rotate", "--leaked", "--data", tmp_path, "--database", f"sqlite:///{tmp_path}/store.db"

    def sealer_after_a_rotation(workspace_id):
        del store.sealer
        subprocess.run([COMMAND, *words], check=True)
        return store.sealer(workspace_id)

    store.sealer = sealer_after_a_rotation
    assert store.look_up(workspace.id)("token") == "12345"
    assert len(list_keys(host.operator().access)) == 2


def test_a_rotation_knows_every_sealed_column(tmp_path):
    migrate(db := Sqlite(tmp_path / "schema.db"))
    found = {(each.name, column) for each in tables(db) for column in each.columns if "sealed" in column}
    db.close()
    assert found == {(each.table, each.column) for each in SEALED_COLUMNS}


async def test_key_files_outlast_a_rotation_that_is_killed_and_a_restore(server, tmp_path):
    host = await server()
    if host.storage.db.spans_machines:
        with pytest.raises(ConflictError, match="master key first"):
            await rotate(host)
        return
    await host.operator().secrets.set("token", "12345")
    run, old = await said(host), host.operator().access.workspace.pubkey
    await host.back_up(tmp_path / "before")

    words = "keys", "rotate", "--data", tmp_path / "data", "--database", f"sqlite:///{tmp_path}/store.db"
    assert subprocess.run([sys.executable, "-c", KILLED, *words]).returncode == -signal.SIGKILL
    assert secret(host) == "12345"
    assert verify(await exported(host, await said(host))).key == old

    new = (await rotate(host)).pubkey
    await host.back_up(tmp_path / "after", with_keys=True)
    shutil.copytree(tmp_path / "data/keys", tmp_path / "before/keys")
    for folder, key in [("before", old), ("after", new)]:
        restored = await server(folder, database=None)
        assert (secret(restored), verify(await exported(restored, run), old).key) == ("12345", key)
