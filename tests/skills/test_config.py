import re
import subprocess
import sys

import pytest

from threadwork.app.config import Config, Resource, load_config
from threadwork.errors import ConfigError

WHOLE = """\
skill_modules = ["lib/tasks.py"]

[skills.lint]
kind = "command"
argv = ["ruff", "check", "--", "{{ path }}"]

[resources.llm]
concurrency = 3
rate = "60/min"

[egress]
allow = ["127.0.0.1:9000"]
"""
COMMAND = '[skills.lint]\nkind = "command"\n'


def defining(name):
    return f"from threadwork import skill\n@skill('{name}')\ndef run(): pass\n"


def test_the_working_folders_file_is_read_if_it_has_one(write, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert load_config(None) == Config()
    write("threadwork.toml", "[resources.llm]\nconcurrency = 1")
    assert load_config(None).resources == {"llm": Resource(concurrency=1)}


@pytest.mark.parametrize("text", [WHOLE, "\ufeff" + WHOLE.replace("\n", "\r\n")], ids=["plain", "windows"])
def test_every_setting_is_read_with_paths_relative_to_the_file(write, text):
    module = write("project/lib/tasks.py", defining("count"))
    config = load_config(write("project/threadwork.toml", text))
    assert config.skill_modules == (module,)
    assert config.resources == {"llm": Resource(3, "60/min")}
    assert config.egress.allow == ("127.0.0.1:9000",)
    extra = write("extra.py", defining("extra"))
    assert [each.name for each in config.load_skills([extra, module])] == ["count", "extra", "lint"]


def test_a_name_defined_twice_is_refused(write):
    write("lib/tasks.py", defining("lint"))
    with pytest.raises(ConfigError, match=r"'lint' is defined twice: in .*tasks\.py:2 and in .*\.toml"):
        load_config(write("threadwork.toml", WHOLE)).load_skills()


@pytest.mark.parametrize(
    ("rate", "parsed"),
    [
        ("60/min", (60, 60_000)),
        ("10/s", (10, 1000)),
        ("1000/hour", (1000, 3_600_000)),
        ("5/10s", (5, 10_000)),
        (" 2 / 3 Days", (2, 259_200_000)),
        (None, (None, None)),
    ],
)
def test_a_rate_gives_tokens_and_a_period(rate, parsed):
    resource = Resource(rate=rate)
    assert (resource.tokens, resource.period_ms) == parsed


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            '# skill_module\nskill_module = ["a.py"]',
            ":2: skill_module: unknown key; did you mean 'skill_modules'?",
        ),
        ('skill_modules = "a.py"', ":1: skill_modules: Expected `array`, got `str`"),
        (
            "[resources.a]\nconcurrency = 1\n[resources.b]\nconcurrency = 0",
            ":4: resources.b.concurrency: Expected",
        ),
        ("[resources.llm]\nconcurency = 3", ":2: resources.llm.concurency: unknown key; did you mean"),
        ("[resources]\nllm = 3", ":2: resources.llm: Expected `table`, got `int`"),
        ('[resources.llm]\nrate = "60/month"', ':2: resources.llm.rate: "60/month" is not a rate'),
        ('[resources.llm]\nrate = "0/s"', ':2: resources.llm.rate: "0/s" is not a rate'),
        ('[resources.llm]\nrate = "1/0s"', ':2: resources.llm.rate: "1/0s" is not a rate'),
        ("[egress]\nallow = [1]", ":2: egress.allow: Expected `str`, got `int` - at `allow[0]`"),
        ("[skills.lint]\nargv = []", ":1: skills.lint: 'kind' is missing"),
        (
            '[skills.lint]\nkind = "comand"',
            ":2: skills.lint.kind: unknown kind 'comand'; did you mean 'command'?",
        ),
        (COMMAND, ":1: skills.lint: 'argv' is missing"),
        (COMMAND + "argv = []", ":3: skills.lint.argv: Expected `array` of length >= 1"),
        (COMMAND + 'argv = ["a"]\nok_exits = [0]', ":4: skills.lint.ok_exits: unknown key; did you mean"),
        (COMMAND + 'argv = ["a"]\nresult = "xml"', ":4: skills.lint.result: 'xml' is not one of: json, text"),
        (COMMAND + 'argv = ["a", "{{ 1 + }}"]', ":3: skills.lint.argv: "),
        (
            COMMAND + 'argv = ["{{ program }}"]',
            ":3: skills.lint.argv: the program's name cannot be a template",
        ),
        (COMMAND + 'argv = ["a"]\nenv = {"A=B" = "c"}', ":4: skills.lint.env: 'A=B' cannot name a variable"),
        (COMMAND + 'argv = [""]', ":3: skills.lint.argv: the program's name is empty"),
        (COMMAND + 'argv = ["a", "{{ secrets }}"]', ":3: skills.lint.argv: in argv[1]: a secret must stand"),
        (COMMAND + 'argv = ["a", "{{ steps.b.output }}"]', ":3: skills.lint.argv: in argv[1]: steps cannot"),
        (COMMAND + 'argv = ["a"]\nenv = {A = "{{ b"}', ":4: skills.lint.env: in env.A: "),
        (COMMAND + 'argv = ["a"]\nok_exit = [-9]', ":4: skills.lint.ok_exit: Expected `int` >= 0"),
        ("\n[skills", ": not valid TOML: Expected ']'"),
        ("a = " + "[" * 5000, ": the file is nested too deeply"),
        ("a = 1".encode("utf-16"), ": the file is not UTF-8"),
    ],
    ids=lambda value: value[:40] if isinstance(value, str) else "bytes",
)
def test_a_mistake_is_told_with_its_place(write, text, message):
    with pytest.raises(ConfigError, match=re.escape("threadwork.toml" + message)):
        load_config(write("threadwork.toml", text))


def test_a_file_that_was_asked_for_must_exist(tmp_path):
    with pytest.raises(ConfigError, match=r"cannot read .*absent\.toml: No such file"):
        load_config(tmp_path / "absent.toml")


def test_importing_the_configuration_loads_nothing_heavy():
    program = "import sys, threadwork.app.config; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert not {"asyncio", "subprocess", "apsw", "pydantic", "threadwork.expr"} & set(loaded)
