"""Each gets its cause and place, status 1 or 2, no traceback, and leaves no half-made run."""

import resource
import signal

import apsw
import pytest
from processes import finish

BOMB = "x-0: &a0 [x, x, x, x, x, x, x, x, x]\n" + "".join(
    f"x-{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 12)
)
COUNT = "input: {count: integer}\nsteps: [{id: a, action: send_message, text: '{{ input.count }}'}]"
FILES = {
    "torn.yaml": "steps:\n  - id: [a\n",
    "bomb.yaml": BOMB,
    "skill.yaml": "steps:\n  - {id: a, action: run_skill, skill: nope}",
    "count.yaml": COUNT,
    "text.yaml": "count: many",
    "empty.yaml": "",
    "list.yaml": "[1]",
    "torn.json": '{"a": ',
    "torn.toml": "skill_modules = [",
    "torn.py": "\nraise RuntimeError('no database')",
}


@pytest.mark.parametrize(
    ("arguments", "status", "told"),
    [
        ("run torn.yaml", 1, ["torn.yaml:"]),
        ("run bomb.yaml", 1, ["bomb.yaml:", "alias"]),
        ("run skill.yaml", 1, ["skill.yaml:2:", "nope"]),
        ("run absent.yaml", 2, ["absent.yaml", "No such file"]),
        ("run count.yaml", 2, ["input.count is required"]),
        ("run count.yaml --input count=many", 2, ["--input count", "integer"]),
        ("run count.yaml --input cuont=1", 2, ["did you mean 'count'"]),
        ("run count.yaml --input count", 2, ["NAME=VALUE"]),
        ("run count.yaml --input-file text.yaml", 2, ["text.yaml", "input.count"]),
        ("run count.yaml --input-file list.yaml", 2, ["list.yaml", "map"]),
        ("run count.yaml --input-file empty.yaml", 2, ["empty.yaml is empty"]),
        ("run count.yaml --payload-file torn.json", 2, ["torn.json", "line 1"]),
        ("run count.yaml --config torn.toml", 2, ["torn.toml"]),
        ("run count.yaml --skills torn.py", 2, ["torn.py", "no database"]),
        ("run count.yaml --input count=1 --as zed", 1, ["zed"]),
        ("run count.yaml --input count=1 --data count.yaml", 1, ["count.yaml", "data directory"]),
        ("runs --status faild", 1, ["did you mean 'failed'"]),
        ("runs --url http://127.0.0.1", 2, ["--token"]),
        ("token ana --expires soon", 2, ["--expires"]),
    ],
)
def test_refusal(cli, arguments, status, told):
    for name, text in FILES.items():
        cli.write(name, text)
    done = cli.run(*arguments.split(), status=status)
    assert all(text in done.stderr for text in told), done.stderr
    assert cli.json("runs") == []


@pytest.mark.parametrize(
    ("body", "told"),
    [("return 1 / 0", ["ZeroDivisionError", "bad.py:4"]), ("return {'a': [object()]}", ["a[0]", "object"])],
)
def test_a_broken_skill_fails_its_run(cli, body, told):
    cli.write("bad.py", f"from threadwork import skill\n@skill('bad')\ndef bad():\n    {body}")
    cli.write("bad.yaml", "steps: [{id: a, action: run_skill, skill: bad}]")
    done = cli.run("run", "bad.yaml", "--skills", "bad.py", status=1)
    assert all(text in done.stdout for text in told), done.stdout
    assert [run["code"] for run in cli.json("runs")] == ["step_failed"]


def test_an_unknown_approver_is_pointed_at_and_fails_the_run(cli):
    cli.write("member.yaml", "steps:\n  - {id: a, action: request_approval, from: '@zed', message: Go?}")
    done = cli.run("run", "member.yaml", status=1)
    assert "member.yaml:2:" in done.stderr and "zed" in done.stdout
    assert [run["code"] for run in cli.json("runs")] == ["delivery_failed"]


def test_a_store_from_a_newer_release_is_left_alone(cli):
    cli.run("member", "add", "bo")
    cli.write("count.yaml", COUNT)
    path = cli.folder / ".threadwork" / "threadwork.db"
    database = apsw.Connection(str(path))
    database.execute("PRAGMA user_version = 99")
    database.close()
    before = path.read_bytes()
    assert "newer release" in cli.run("run", "count.yaml", "--input", "count=1", status=1).stderr
    assert path.read_bytes() == before


def test_a_disk_that_fills_up_stops_the_command_and_loses_nothing(cli):
    """A limit on the size of files stands in for the disk. The run writes about three times as much."""

    def limit():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (1_500_000, 1_500_000))

    cli.run("member", "add", "bo")
    cli.write("same.py", "from threadwork import skill\n@skill('same')\nasync def same(n: int): return {}")
    cli.write(
        "long.yaml",
        f"""
        steps:
          - id: each
            for_each: {[*range(200)]}
            max_parallel: 1
            steps:
              - {{id: call, action: run_skill, skill: same, with: {{n: "{{{{ item }}}}"}}}}
              - {{id: say, action: send_message, text: "n{{{{ item }}}}"}}
        """,
    )
    stopped = finish(cli.start("run", "long.yaml", "--skills", "same.py", preexec_fn=limit), 1)
    assert "threadwork.db" in stopped.stderr.splitlines()[-1]
    assert [run["status"] for run in cli.json("resume", "--skills", "same.py")] == ["succeeded"]
    said = [event["content"] for event in cli.json("timeline", "--limit", "500") if event["kind"] == 9]
    assert said == [f"n{number}" for number in range(200)]


def test_a_full_standard_output_is_an_error(cli):
    with open("/dev/full", "w") as full:  # noqa: PTH123
        assert "No space left" in finish(cli.start("schema", stdout=full), 1).stderr
