"""Members, groups, channels, tokens and workspaces, on the data directory and through a server."""

import json
import subprocess

import pytest
from processes import read_until


def test_members_and_groups(cli):
    cli.run("member", "add", "bo")
    cli.run("member", "add", "bot", "--agent")
    assert "only an owner or an admin" in cli.run("member", "add", "cy", "--as", "bo", status=1).stderr
    cli.run("member", "role", "bo", "admin")
    assert cli.json("group", "add", "ops", "bo", "bot", "--as", "bo") == {"ops": ["bo", "bot"]}
    assert cli.json("group", "remove", "ops", "bot") == cli.json("group", "list") == {"ops": ["bo"]}
    cli.run("member", "remove", "bot")
    rows = [line.split()[:3] for line in cli.run("member", "list").stdout.splitlines()[1:]]
    assert rows == [["ana", "person", "owner"], ["bo", "person", "admin"]]


def test_a_removal_lists_what_it_strands_and_hands_it_on(cli, tmp_path):
    (file := tmp_path / "nap.yaml").write_text("name: nap\nsteps: [{id: nap, action: delay, duration: 1s}]")
    for name in ("bo", "cy"):
        cli.run("member", "add", name)
    cli.run("publish", str(file), "--activate", "--as", "bo")
    assert "the workflow nap; may go to: ana, cy" in cli.run("member", "remove", "bo", "--dry-run").stdout
    assert "Handed the workflow nap to cy" in cli.run("member", "remove", "bo", "--hand-to", "cy").stderr
    assert "This strands the workflow nap" in cli.run("member", "remove", "cy").stderr


def test_a_reset_prints_one_way_in_and_is_logged(cli):
    cli.run("member", "add", "bo")
    (link,) = cli.run("member", "reset", "bo", "--at", "https://work.example/").stdout.splitlines()
    assert link.startswith("https://work.example/app/sign-in/")
    assert cli.json("member", "reset", "bo", "--with-token")["token"].startswith("tw_")
    assert [each["action"] for each in cli.json("admin-log", "--limit", "2")] == [
        "token.created",
        "member.reset",
    ]
    assert "the operator, as ana" in cli.run("admin-log").stdout


def test_channels(cli):
    cli.run("member", "add", "bo")
    cli.run("channel", "add", "ops", "--closed")
    cli.run("post", "ops", "let me in", "--as", "bo", status=1)
    cli.run("channel", "join", "ops", "bo")
    assert [member["name"] for member in cli.json("channel", "members", "ops")] == ["ana", "bo"]
    cli.run("post", "ops", "thanks\n2030-01-01 00:00:00  ana", "--as", "bo")
    heading, *text = cli.run("timeline", "ops").stdout.splitlines()
    assert (heading.split()[2:], text) == (["bo"], ["  | thanks", "  | 2030-01-01 00:00:00  ana"])
    cli.run("channel", "archive", "ops")
    assert "archived" in cli.run("post", "ops", "late", status=1).stderr
    assert "archived" in cli.run("channel", "list").stdout


def test_a_token_is_printed_alone_and_only_once(cli):
    (secret,) = cli.run("token", "ana", "--scope", "read", "--expires", "1d").stdout.splitlines()
    (token,) = cli.json("token", "--list")
    assert secret.startswith("tw_") and secret not in json.dumps(token) + cli.run("token", "--list").stdout
    assert token["scopes"] == ["read"] and token["expires_at"]
    assert cli.json("token", "--revoke", token["id"])["revoked"]


def test_workspaces_keep_apart(cli):
    cli.run("workspace", "add", "other", "--owner", "zed")
    cli.run("post", "general", "hello", "--workspace", "other")
    assert [each["owner"] for each in cli.json("workspace", "list")] == ["ana", "zed"]
    assert (len(cli.json("timeline", "--workspace", "other")), cli.json("timeline")) == (1, [])


@pytest.mark.usefixtures("gate")
def test_the_same_commands_work_through_a_server(cli):
    tokens = {name: cli.run("token", name).stdout.strip() for name in ("ana", "bo")}
    server = cli.start("serve", "--port", "0", stderr=subprocess.STDOUT)
    url = read_until(server.stdout, "Serving on").split()[-1]
    ana, bo = ({"THREADWORK_URL": url, "THREADWORK_TOKEN": token} for token in tokens.values())

    run = cli.json("run", "gate.yaml", env=ana, status=3)["id"]
    assert "it was asked of bo" in cli.run("approve", run, "gate", env=ana, status=1).stderr
    assert [item["run"] for item in cli.json("inbox", env=bo)] == [run]
    assert "waiting" in cli.run("graph", "--run", run, env=bo).stdout
    cli.run("reject", run, "gate", env=bo)
    (again,) = cli.json("retry", "--workflow", "gate", "--yes", env=ana)
    assert cli.json("cancel", again["id"], env=ana)["status"] == "cancelled"
    cli.write(
        "say.yaml",
        "steps: [{id: a, action: delay, duration: 100ms}, {id: b, action: send_message, text: Hi}]",
    )
    assert "| Hi" in cli.run("run", "say.yaml", env=ana).stderr
    cli.run("group", "add", "ops", "bo", env=ana)
    for words in (["show", run], ["runs"], ["timeline"], ["member", "list"], ["group", "list"]):
        assert cli.run(*words, env=ana).stdout == cli.run(*words).stdout
        assert cli.json(*words, env=ana) == cli.json(*words)

    refused = cli.run("runs", "--token", "tw_wrong", env=ana, status=1)
    assert "tw_wrong" not in refused.stderr and "token" in refused.stderr
    assert "cannot go to a server" in cli.run("resume", env=ana, status=2).stderr
