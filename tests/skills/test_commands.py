import json
import re
import sys

import pytest

from threadwork import PermanentError
from threadwork.app.config import load_config
from threadwork.skills.base import SkillError

ECHO = "import json, sys; print(json.dumps(sys.argv[1:]))"


async def test_arguments_arrive_as_entries_and_on_standard_input(call, python):
    program = "import json, sys; print(json.dumps({'argv': sys.argv[1:], 'stdin': json.load(sys.stdin)}))"
    arguments = {"path": "文 件.py", "level": 3, "tags": ["a", "b"]}
    skill = python(program, "{{ path }}", "--level={{ level + 1 }}", "{{ level }}", "{{ tags | join('+') }}")
    assert await call(skill, arguments) == {"argv": ["文 件.py", "--level=4", "3", "a+b"], "stdin": arguments}


@pytest.mark.parametrize("text", ["a; echo b", "$(echo a) `echo b` $HOME *", "'\"\n", "{{ secrets.a }}", ""])
async def test_a_value_stays_one_argument(call, python, text):
    assert await call(python(ECHO, "{{ text }}"), {"text": text}) == {"value": [text]}


@pytest.mark.parametrize(
    "entries", [["{{ path }}"], ["{{ path }}.py"], ["{{ empty }}-f"], ["{{ path }}", "--"]], ids=" ".join
)
async def test_a_value_cannot_become_an_option(call, python, entries):
    with pytest.raises(PermanentError, match=r"argv\[3\] would start with '-'"):
        await call(python(ECHO, *entries), {"path": "--fix", "empty": ""})


async def test_braces_can_be_written(call, python):
    assert await call(python(ECHO, "{{ '{{' }}.Id}}")) == {"value": ["{{.Id}}"]}


async def test_a_dash_is_allowed_where_it_cannot_start_an_option(call, python):
    skill = python(ECHO, "--name={{ path }}", "./{{ path }}", "--", "{{ path }}")
    assert await call(skill, {"path": "-x"}) == {"value": ["--name=-x", "./-x", "--", "-x"]}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, r"argv\[3\].*path"),
        ({"path": None}, r"argv\[3\].*path"),
        ({"path": "a\0b"}, r"argv\[3\] holds a NUL"),
        ({"path": "a" * 4_000_000}, "Argument list too long"),
    ],
    ids=["absent", "null", "NUL", "too long"],
)
async def test_a_value_that_cannot_be_passed_is_a_permanent_error(call, python, arguments, message):
    with pytest.raises(PermanentError, match=message):
        await call(python(ECHO, "{{ path }}"), arguments)


async def test_the_environment_has_the_call_and_none_of_the_engines_own(call, python, monkeypatch):
    monkeypatch.setenv("THREADWORK_TOKEN", "the operator's")
    monkeypatch.setenv("THREADWORK_SECRET_KEY", "four")
    monkeypatch.setenv("PGPASSWORD", "the store's")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "the bucket's")
    monkeypatch.setenv("TZ", "Asia/Tokyo")
    monkeypatch.setenv("https_proxy", "http://engine:p@ss@proxy.example:3128")
    program = "import json, os; print(json.dumps({**os.environ, 'KEY': os.environ['KEY'].upper()}))"
    skill = python(program, env='{KEY = "{{ secrets.key }}", WHO = "-{{ who }}"}')
    seen = await call(skill, {"who": "ana", "secrets": {"key": "an argument"}})
    assert (seen["TZ"], seen["KEY"], seen["WHO"]) == ("Asia/Tokyo", "FOUR", "-ana")
    assert seen["https_proxy"] == "http://proxy.example:3128"
    assert seen.keys().isdisjoint({"PGPASSWORD", "AWS_SECRET_ACCESS_KEY"})
    assert {name: value for name, value in seen.items() if name.startswith("THREADWORK_")} == {
        "THREADWORK_EFFECT_ID": "effect-1",
        "THREADWORK_ATTEMPT": "2",
        "THREADWORK_IDEMPOTENCY_KEY": "key-1",
        "THREADWORK_RUN_ID": "run-1",
    }


async def test_an_unset_secret_names_its_variable(call, python):
    with pytest.raises(PermanentError, match="THREADWORK_SECRET_ABSENT"):
        await call(python("pass", env='{KEY = "{{ secrets.absent }}"}'))


@pytest.mark.parametrize(("status", "kept"), [(0, 65_536), (1, 2_000)], ids=["result", "error"])
async def test_cutting_standard_error_leaves_no_part_of_a_secret(call, python, status, kept):
    program = f"import os, sys; sys.stderr.write(os.environ['KEY'] + '.' * {kept - 10}); sys.exit({status})"
    skill = python(program, env='{KEY = "{{ secrets.key }}"}', result='"text"')
    try:
        said = (await call(skill, secrets=lambda name: "Z" * 20))["stderr"]
    except SkillError as error:
        said = str(error)
    assert "[secret]..." in said and "ZZ" not in said


async def test_paths_are_relative_to_the_configuration(call, write, tmp_path):
    write("project/tools/where", "#!/bin/sh\npwd -P").chmod(0o755)
    table = '[skills.{}]\nkind = "command"\nresult = "text"\nargv = ["{}"]\n'.format
    text = table("here", "tools/where") + table("there", "./where") + 'cwd = "tools"'
    skills = load_config(write("project/threadwork.toml", text)).skills
    assert (await call(skills["here"]))["stdout"] == f"{tmp_path / 'project'}\n"
    assert (await call(skills["there"]))["stdout"] == f"{tmp_path / 'project' / 'tools'}\n"


@pytest.mark.parametrize(
    ("argv", "cwd", "message"),
    [
        ("no-such-program", ".", "cannot run no-such-program: No such file or directory"),
        ("./threadwork.toml", ".", "cannot run ./threadwork.toml: Permission denied"),
        (sys.executable, "absent", "absent: No such file or directory"),
    ],
    ids=["absent", "not executable", "no folder"],
)
async def test_a_program_that_cannot_start_is_a_permanent_error(call, command, argv, cwd, message):
    with pytest.raises(PermanentError, match=re.escape(message)):
        await call(command(argv, cwd=json.dumps(cwd)))


@pytest.mark.parametrize(
    ("printed", "result"),
    [
        (b'{"a": 1}', {"a": 1}),
        (b'\xef\xbb\xbf{"a": 1}\r\n', {"a": 1}),
        (b"[1]", {"value": [1]}),
        (b"", {"value": None}),
        (b" \n", {"value": None}),
    ],
)
async def test_standard_output_is_the_result(call, python, printed, result):
    assert await call(python(f"import os; os.write(1, {printed!r})")) == result


@pytest.mark.parametrize("printed", [b"done", b"{} {}", b'"\xff"', b"NaN"])
async def test_output_that_is_not_json_fails_the_attempt(call, python, printed):
    with pytest.raises(SkillError, match=r'did not print one JSON value.*result = "text"'):
        await call(python(f"import os; os.write(1, {printed!r})"))


@pytest.mark.parametrize("depth", [65, 100_000])
async def test_output_that_is_nested_too_deeply_is_refused(call, python, depth):
    with pytest.raises(PermanentError, match="nested more than 64 deep"):
        await call(python(f"print('[' * {depth} + ']' * {depth})"))


async def test_endless_output_is_refused(call, python):
    with pytest.raises(PermanentError, match="printed more than 64 MiB"):
        await call(python("while True: print('x' * 2**20)"))


async def test_a_text_result_has_the_status_and_both_streams(call, python):
    program = r"import os; os.write(1, b'caf\xc3\xa9 \xff'); os.write(2, b'x' * 2**21 + b'end'); os._exit(1)"
    assert await call(python(program, result='"text"', ok_exit="[0, 1]")) == {
        "exit_code": 1,
        "stdout": "café \ufffd",
        "stderr": "x" * 65_533 + "end",
    }


@pytest.mark.parametrize(
    ("program", "ending"),
    [
        ("import sys; sys.exit('x' * 9000 + 'disk full')", r"exited with status 1: x{1991}disk full$"),
        ("pass", "exited with status 0$"),
        ("import os; os.kill(os.getpid(), 15)", r"was ended by signal 15 \(Terminated"),
    ],
    ids=["status", "zero", "signal"],
)
async def test_any_other_status_fails_the_attempt(call, python, program, ending):
    with pytest.raises(SkillError, match=ending):
        await call(python(program, ok_exit="[2]"))


@pytest.mark.parametrize("reads", [True, False])
async def test_large_input_and_output_do_not_block_each_other(call, python, reads):
    program = f"import sys; print('x' * 2**21, flush=True); {reads} and sys.stdin.read()"
    result = await call(python(program, result='"text"'), {"text": "y" * 2**21})
    assert len(result["stdout"]) == 2**21 + 1
