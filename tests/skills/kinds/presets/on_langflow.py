"""The `langflow` kind on a real Langflow."""

import json
import os
from pathlib import Path
from types import SimpleNamespace
from urllib.request import Request, urlopen

import pytest

KEY = "s3cret-value"
OFF = (
    "MODELS_DEV_REFRESH", "STORE", "MCP_COMPOSER_ENABLED", "MCP_SERVER_ENABLED", "AGENTIC_EXPERIENCE",
    "CREATE_STARTER_PROJECTS", "UPDATE_STARTER_PROJECTS", "AUTO_LOGIN",
)  # fmt: skip


@pytest.fixture(scope="module")
def langflow(program):
    python = Path(os.environ["PRESETS"], "langflow/bin/python").absolute()
    settings = dict.fromkeys(OFF, "false") | {
        "DO_NOT_TRACK": "true",
        "LOG_LEVEL": "critical",  # It takes seconds to draw a traceback.
        "CONFIG_DIR": str(program.home),
        "DATABASE_URL": f"sqlite:///{program.home}/langflow.db",
        "SUPERUSER": "ana",
        "SUPERUSER_PASSWORD": "only-for-Tests-1",
        "API_KEY_SOURCE": "env",
        "API_KEY": KEY,
    }
    program.env |= {f"LANGFLOW_{name}": value for name, value in settings.items()} | {"DO_NOT_TRACK": "true"}
    program.run(python, Path(__file__).with_name("langflow_flows.py"), "flows.json")
    # `langflow run` serves the same application, but always asks PyPI for a newer version.
    serve = "-m", "uvicorn", "--factory", "langflow.main:setup_app", "--loop", "asyncio"
    program.serve(
        python, *serve, "--host", "127.0.0.1", "--port", str(program.port), ready_at="/health_check"
    )

    def api(path, body=None):
        headers = {"x-api-key": KEY, "Content-Type": "application/json"}
        with urlopen(
            Request(f"{program.url}/api/v1/{path}", body and json.dumps(body).encode(), headers)
        ) as got:
            return json.load(got)

    flows = json.loads((program.home / "flows.json").read_text())
    return SimpleNamespace(url=program.url, api=api, ids={f["name"]: api("flows/", f)["id"] for f in flows})


@pytest.fixture
def use(rig, langflow):
    def use(flow, key='api_key = "{{ secrets.key }}"', path=""):
        return rig.open(f'kind = "langflow"\nurl = "{langflow.url}{path}"\nflow = "{flow}"\n{key}')

    return use


async def text(rig, said, **arguments):
    step = await rig.call({"input": said} | arguments)
    assert step.status == "succeeded", step.message
    assert list(step.output) == ["text"]
    return step.output["text"]


@pytest.mark.parametrize("by", ["endpoint name", "id"])
async def test_a_flow_answers(rig, langflow, use, by):
    await use(langflow.ids["greet"] if by == "id" else "greet")
    assert await text(rig, "hi") == "hi there"


async def test_any_text_crosses_whole(rig, use):
    await use("greet")
    for said in ("", "Zoë 🧵 {x}\nC:\\new", "long " * 40_000):
        assert await text(rig, said) == f"{said} there"


async def test_tweaks_change_a_component_for_one_call(rig, use):
    await use("greet")
    assert await text(rig, "hi", tweaks={"CombineText-there": {"text2": "you"}}) == "hi you"
    assert await text(rig, "hi", tweaks={"CombineText-absent": {"text2": "you"}}) == "hi there"


async def test_the_answer_is_of_the_branch_that_ran(rig, use):
    await use("branch")
    assert [await text(rig, "left"), await text(rig, "right")] == ["left matched", "right differed"]


async def test_of_two_answers_one_is_taken(rig, use):
    await use("twice")
    assert await text(rig, "hi") in ("hi first", "hi second")


async def test_a_text_input_keeps_its_own_value(rig, use):
    await use("deaf")
    assert await text(rig, "hi") == "from the editor"


async def test_runs_share_a_history_only_in_a_named_session(rig, use):
    await use("recall")
    assert [await text(rig, "one"), await text(rig, "two")] == ["User: one", "User: two"]
    await text(rig, "three", session_id="ours")
    assert await text(rig, "four", session_id="ours") == "User: three\nUser: four"


async def test_the_steps_of_a_run_share_its_history(rig, use):
    await use("recall")
    await rig.publish(rig.step({"input": "one"}), rig.step({"input": "two"}, id="again"))
    run = await rig.session.runs.get((await rig.session.runs.start("flow")).id, wait=50)
    assert run.steps[1].output == {"text": "User: one\nUser: two"}


async def test_a_component_that_fails_is_tried_again_in_the_same_session(rig, langflow, use):
    await use("broken")
    run = await rig.start({"input": "{}"}, attempts=2)
    step = await rig.until(run, lambda step: step.ended_at is not None)
    assert (step.status, step.attempts) == ("failed", 2)
    assert "500" in step.message and "syntax error" in step.message
    assert [each["text"] for each in langflow.api(f"monitor/messages?session_id={run}&sender=User")] == [
        "{}"
    ] * 2


@pytest.mark.parametrize(
    ("settings", "arguments", "message", "attempts"),
    [
        ({"flow": "silent"}, {}, "reached no Chat Output", 2),
        ({"flow": "absent"}, {}, "404", 1),
        ({"flow": "greet", "key": ""}, {}, "403", 1),
        ({"flow": "greet", "key": 'api_key = "another"'}, {}, "403", 1),
        ({"flow": "greet", "path": "/flows"}, {}, "not JSON", 2),
        ({"flow": "greet"}, {"tweaks": {"ChatInput-said": {"input_value": "ho"}}}, "400", 1),
    ],
)
async def test_a_mistake_fails_the_step(rig, use, settings, arguments, message, attempts):
    await use(**settings)
    step = await rig.call({"input": "hi"} | arguments, attempts=2)
    assert (step.status, step.attempts) == ("failed", attempts)
    assert message in step.message
