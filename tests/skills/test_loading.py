import re

import pytest

from threadwork.errors import ConfigError
from threadwork.skills.loader import distinct, load_module


def defining(name, body="1", imports=""):
    return f"from threadwork import skill\n{imports}\n@skill('{name}')\ndef run():\n    return {body}\n"


async def test_a_file_gives_its_decorated_functions(write, call):
    path = write(
        "my-skills.py",
        "\ufefffrom __future__ import annotations\r\n"
        "from dataclasses import dataclass\r\n"
        "from typing import TYPE_CHECKING\r\n"
        "from unittest.mock import Mock\r\n"
        "from threadwork import skill\r\n"
        "if TYPE_CHECKING:\r\n    from threadwork import Context\r\n"
        "@skill\r\ndef area(box: Box, context: Context): return box.side ** context.attempt\r\n"
        "@dataclass\r\nclass Box:\r\n    side: int\r\n"
        "def helper(): pass\r\n"
        "alias, client = area, Mock()\r\n",
    )
    (area,) = load_module(path)
    assert await call(area, {"box": {"side": 3}}) == {"value": 9}


async def test_each_folder_imports_its_own_siblings(write, call):
    loaded = []
    for folder in ("one", "two"):
        write(f"{folder}/sibling.py", f"NAME = '{folder}'")
        loaded += load_module(
            write(f"{folder}/tasks.py", defining(folder, "NAME", "from sibling import NAME"))
        )
    assert [await call(each) for each in loaded] == [{"value": "one"}, {"value": "two"}]


def test_a_skill_that_two_files_share_is_defined_once(write):
    shared = write("shared.py", defining("shared"))
    index = write("index.py", "from shared import run")
    assert [each.name for each in distinct([*load_module(shared), *load_module(index)])] == ["shared"]


async def test_a_file_named_like_a_library_does_not_replace_it(write, call):
    (loaded,) = load_module(write("json.py", defining("dump", "json.dumps([])", "import json")))
    assert await call(loaded) == {"value": "[]"}


def test_a_name_defined_twice_names_both_places(write):
    path = write("twice.py", defining("same") + defining("same").replace("run", "other"))
    with pytest.raises(ConfigError, match=r"'same' is defined twice: in .*twice\.py:3 and in .*twice\.py:8"):
        load_module(path)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("\nimport not_installed", "tasks.py:2: ModuleNotFoundError: No module named 'not_installed'"),
        ("\n\ndef broken(:", "tasks.py:3: SyntaxError"),
        ("import json\njson.loads('')", "tasks.py:2: JSONDecodeError"),
        ("import sibling", "sibling.py:2: ZeroDivisionError"),
        ("raise SystemExit(0)", "tasks.py:1: SystemExit"),
    ],
)
def test_a_file_that_cannot_be_imported_is_told_with_its_line(write, source, message):
    write("sibling.py", "\n1 / 0")
    with pytest.raises(ConfigError, match=re.escape(message)):
        load_module(write("tasks.py", source))


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(ConfigError, match=r"absent\.py: no such file"):
        load_module(tmp_path / "absent.py")
