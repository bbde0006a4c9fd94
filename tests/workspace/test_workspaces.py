import subprocess
import sys

import pytest

from threadwork.errors import ConflictError, NotFoundError, StoreError
from threadwork.store.locations import open_database
from threadwork.workspace.timeline.timeline import Speaker
from threadwork.workspace.workspaces import Workspaces


def test_a_new_workspace_has_an_owner_in_general(workspace, ana, general):
    assert ana.role == "owner"
    assert workspace.channels.members(general) == [ana]


def test_workspaces_are_found_by_name_or_id_and_listed_oldest_first(workspaces):
    assert workspaces.first() is None
    zeta, alpha = workspaces.create("Zeta", "ana", 5), workspaces.create("alpha", "ana", 5)
    assert workspaces.all() == [zeta, alpha]
    assert workspaces.first() is workspaces.get("zeta") is workspaces.get(zeta.id) is zeta
    with pytest.raises(ConflictError):
        workspaces.create("ALPHA", "bo", 6)
    with pytest.raises(NotFoundError, match="did you mean 'alpha'"):
        workspaces.get("alpah")


def test_a_workspace_that_was_rolled_back_is_gone(db, workspaces, workspace):
    db.rollback()
    with pytest.raises(NotFoundError):
        workspaces.get(workspace.id)


def test_only_its_owner_can_read_the_key_file(workspace, tmp_path):
    path = tmp_path / "keys" / f"{workspace.id}.key"
    assert (path.name, path.stat().st_mode & 0o777) == (f"{workspace.id}.key", 0o600)


@pytest.mark.parametrize(
    ("content", "problem"),
    [
        (None, "cannot read"),
        (b"", "does not hold a signing key"),
        (b"not a key", "does not hold a signing key"),
        (b"\xff\xfe", "does not hold a signing key"),
        (b"11" * 32, "another key"),
    ],
)
def test_a_bad_key_file_stops_signing_until_it_is_restored(
    workspace, timeline, ana, general, tmp_path, content, problem
):
    path = tmp_path / "keys" / f"{workspace.id}.key"
    backup = path.read_bytes()
    path.unlink()
    if content is not None:
        path.write_bytes(content)
    with pytest.raises(StoreError, match=problem) as raised:
        timeline.post(Speaker(ana), general, "hello", 0)
    assert str(path) in str(raised.value)
    assert timeline.read([general.id]) == []

    path.write_bytes(b"\xef\xbb\xbf" + backup.upper().replace(b"\n", b"\r\n"))
    assert timeline.post(Speaker(ana), general, "hello", 0).event.content == "hello"


def test_a_change_by_another_connection_counts_at_once(db, workspace, ana, bo, vault, tmp_path):
    db.commit()
    assert not workspace.channels.can_read(vault, bo)
    other = open_database(tmp_path / "store.db")
    with other.transaction():
        Workspaces(other, tmp_path / "keys").first().channels.join(vault, bo)
    other.close()
    assert workspace.channels.can_read(vault, bo)


def test_nothing_of_one_workspace_is_reached_through_another(workspaces, workspace, ana, bo, general):
    event_id = workspace.timeline.post(Speaker(ana), general, "ours", 0).event.id
    token, _ = workspace.tokens.create(ana, 0)
    workspace.groups.add("release", [bo])
    other = workspaces.create("other", "eve", 0)
    eve, lobby = other.members.first_owner(), other.channels.find("general")

    for attempt in (
        lambda: other.members.get(bo.id),
        lambda: other.members.find(bo.pubkey),
        lambda: other.members.remove(bo),
        lambda: other.members.set_role(bo, "owner"),
        lambda: other.groups.add("mixed", [bo]),
        lambda: other.groups.expand(["release"]),
        lambda: other.channels.find(general.id),
        lambda: other.channels.archive(general),
        lambda: other.channels.join(general, eve),
        lambda: other.channels.join(lobby, bo),
        lambda: other.channels.direct(eve, bo, 0),
        lambda: other.timeline.get(event_id),
        lambda: other.timeline.post(Speaker(eve), general, "theirs", 0),
        lambda: other.timeline.post(Speaker(bo), lobby, "theirs", 0),
        lambda: other.timeline.react(Speaker(eve), event_id, "eyes", 0),
        lambda: other.tokens.create(ana, 0),
        lambda: other.tokens.revoke(token.id),
    ):
        with pytest.raises(NotFoundError):
            attempt()
    assert other.timeline.read([general.id]) == other.tokens.list() == other.channels.visible_to(bo) == []
    assert not workspace.channels.can_read(general, eve)
    assert (workspace.members.get(bo.id), workspace.channels.get(general.id)) == (bo, general)


def test_importing_loads_neither_the_curve_nor_the_emoji_table():
    script = "import sys, threadwork.workspace.workspaces\n"
    script += "print({'btclib_secp256k1', 'emoji'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"
