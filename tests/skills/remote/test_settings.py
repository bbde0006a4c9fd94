import re

import pytest

from threadwork.app.config import load_config
from threadwork.errors import ConfigError

EXECUTOR = '[executor]\nkind = "temporal"\n'
KIND = '[skills.it]\nkind = "temporal"\nworkflow = "Refund"\n'


@pytest.fixture
def load(tmp_path):
    def load(text):
        (tmp_path / "threadwork.toml").write_text(text)
        return load_config(tmp_path / "threadwork.toml")

    return load


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('[executor]\nkind = "celery"', ":2: executor.kind: 'celery' is not one of: local, temporal"),
        (EXECUTOR + 'address = "http://temporal:7233"', ":3: executor.address: write a host and a port"),
        (EXECUTOR + 'address = "temporal:72333"', ":3: executor.address: write a host and a port"),
        (EXECUTOR + 'task_queues = {render = ""}', ":3: executor.task_queues: a name is 1 to 255 bytes"),
        (EXECUTOR + 'tls_cert = "a.pem"', ":3: executor.tls_cert: tls_cert and tls_key go together"),
        (EXECUTOR + 'api_key = "{{ key }}"', ":3: executor.api_key: in api_key: only secrets can be read"),
        (EXECUTOR + "heartbeat_timeout_seconds = 0", ":3: executor.heartbeat_timeout_seconds: Expected"),
        (KIND, "skills.it: 'task_queue' is missing"),
    ],
)
def test_a_mistake_is_told_with_its_line(load, text, message):
    with pytest.raises(ConfigError, match=re.escape(message)):
        load(text)


def test_skills_run_in_the_server_by_default(load):
    assert load("").executor is None


def test_the_executors_api_key_comes_from_the_environment_and_turns_tls_on(load, monkeypatch):
    fleet = load(EXECUTOR + 'api_key = "{{ secrets.cloud }}"').executor
    with pytest.raises(ConfigError, match=r"set the environment variable THREADWORK_SECRET_CLOUD$"):
        fleet.address()
    monkeypatch.setenv("THREADWORK_SECRET_CLOUD", "k")
    assert (fleet.address().api_key, fleet.address().tls) == ("k", True)


def test_named_arguments_are_what_check_holds_a_step_to(load):
    skill = load(KIND + 'task_queue = "billing"\narguments = ["order"]').skills["it"]
    assert {name: field.required for name, field in skill.signature.arguments.items()} == {"order": True}
