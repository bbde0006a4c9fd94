import json
import sys
from functools import cache, partial
from unittest.mock import AsyncMock, Mock
from uuid import uuid4

import pytest
from fleet import executor, fleet, shared_worker  # noqa: F401

from threadwork import Context
from threadwork.app.config import load_config
from threadwork.skills.python.function import as_skill
from threadwork.skills.remote.executions import Executions
from threadwork.skills.remote.remote import RemoteSkill
from threadwork.skills.secrets import from_environment


@cache
def executions():
    return Executions(fleet().address(), shared_worker().blobs, 60)


class Apart:
    """Every call here has the same effect id, so Temporal would join the first."""

    def __init__(self, executions):
        self._executions, self._prefix = executions, uuid4().hex

    def __getattr__(self, method):
        act = getattr(self._executions, method)
        return lambda name, *rest, **keywords: act(self._prefix + name, *rest, **keywords)


@pytest.fixture
async def call(executor, tmp_path):  # noqa: F811
    """Calls a skill as the runtime does, on each executor. Keywords replace parts of its context."""

    def call(candidate, arguments=None, **parts):
        defaults = {
            "effect_id": "effect-1",
            "attempt": 2,
            "idempotency_key": "key-1",
            "run_id": "run-1",
            "input": {},
            "upstream": {},
            "secrets": from_environment,
            "report": lambda text: None,
        }
        skill = as_skill(candidate)
        if executor == "temporal":
            recalling = {"recall": lambda: None, "patiently": AsyncMock(side_effect=lambda read: read())}
            defaults["record"] = Mock(abandoned=True, remember=AsyncMock(), **recalling)
            skill = on_worker(skill)
        return skill.call(arguments or {}, Context(**defaults | parts))

    def on_worker(skill):
        shared_worker().load([skill], tmp_path)
        return RemoteSkill(skill, Apart(executions()), "threadwork", 100)

    yield call
    if executor == "temporal":
        await shared_worker().unload()


@pytest.fixture
def write(tmp_path):
    """Writes a file under a fresh folder, and forgets what the test imported from there."""

    def write(name, text):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode() if isinstance(text, str) else text)
        return path

    yield write
    sys.path[:] = [entry for entry in sys.path if not entry.startswith(str(tmp_path))]
    for name, module in list(sys.modules.items()):
        if str(getattr(module, "__dict__", {}).get("__file__")).startswith(str(tmp_path)):
            del sys.modules[name]


@pytest.fixture
def command(write):
    """The command skill `it`, read from a configuration file. Keywords are its other keys, as TOML."""

    def command(*argv, **keys):
        keys |= {"kind": '"command"', "argv": json.dumps(argv)}
        table = "".join(f"{key} = {value}\n" for key, value in keys.items())
        return load_config(write("threadwork.toml", f"[skills.it]\n{table}")).skills["it"]

    return command


@pytest.fixture
def python(command):
    """A command skill that runs a Python program."""
    return partial(command, sys.executable, "-c")
