"""The tester must be able to fail, and to say why."""

import pytest

from threadwork import skill
from threadwork.compiler.diagnostics import CheckError
from threadwork.skills.python.function import as_skill
from threadwork.testing.scenarios.player import play
from threadwork.testing.scenarios.reader import load_scenario
from threadwork.testing.scenarios.stage import Stage

WORKFLOW = """
output: {size: "{{ steps.build.output.size }}"}
steps:
  - {id: build, action: run_skill, skill: build, with: {fast: true}}
  - {id: tell, action: send_message, text: Built for @ana}
"""
WEBHOOK = """
steps: [{id: call, action: call_webhook, url: "https://api.test/{{ secrets.key }}", body: Hello}]
"""
SCRIPT = "skills: {build: {output: {size: 1}}}"


@pytest.fixture
def load(tmp_path):
    def load(case, workflow=WORKFLOW):
        (tmp_path / "flow.yaml").write_text(workflow)
        path = tmp_path / "flow.test.yaml"
        path.write_text(f"workflow: flow.yaml\n\ncases:\n  - {{name: it, {case}}}\n")
        return load_scenario(path)

    return load


async def problems(scenario, loaded=()):
    outcome = await play(scenario, scenario.cases[0], loaded)
    return [problem.removeprefix(f"{scenario.path}:4: ") for problem in outcome.problems]


@pytest.mark.parametrize(
    ("right", "wrong", "problem"),
    [
        ("runs: 1", "runs: 2", "runs: expected 2, got 1"),
        ("status: succeeded", "status: failed", "status: expected failed, got succeeded"),
        ("code: null", "code: step_failed", "code: expected step_failed, got null"),
        ("output: {size: 1.0}", "output: {size: true}", 'output: expected {"size": true}, got {"size": 1}'),
        ("output: {size: 1}", "output: null", 'output: expected null, got {"size": 1}'),
        ("elapsed: 0s", "elapsed: 1m", "elapsed: expected 1m, got 0s"),
        ("steps: {tell: succeeded}", "steps: {tell: skipped}", "steps.tell: expected skipped, got succeeded"),
        ("calls: {build: 1}", "calls: {build: 0}", "calls.build: expected 0, got 1"),
        ("order: [build]", "order: []", 'order: expected [], got ["build"]'),
        (
            "received: {build: {fast: true}}",
            "received: {build: {slow: null}}",
            "received.build.slow: expected null, but its arguments were: fast",
        ),
        ("messages: [Built for @ana]", "messages: []", 'messages: expected [], got ["Built for @ana"]'),
        ("mentioned: [ana]", "mentioned: []", 'mentioned: expected [], got ["ana"]'),
    ],
)
async def test_each_key_of_expect_can_hold_and_can_fail(load, right, wrong, problem):
    scenario = load(f"{SCRIPT}, when: [{{expect: {{{right}}}}}], expect: {{{wrong}}}")
    assert await problems(scenario) == [problem]
    assert await problems(load(f"{SCRIPT}, expect: {{{right}}}")) == []


@pytest.mark.parametrize(
    ("case", "complaint"),
    [
        ("expect: {stauts: failed}", "did you mean 'status'"),
        ("expect: {status: done}", "done"),
        ("expect: {status: null}", "'status' needs a value"),
        ("expect: {}", "checks nothing"),
        ("expect: {steps: {}}", "checks nothing"),
        ("when: [{advance: 1m}]", "checks nothing"),
        ("expect: {steps: {biuld: skipped}}", "no step 'biuld'"),
        ("expect: {steps: {build: done}}", "no status 'done'"),
        ("expect: {calls: {biuld: 0}}", "no skill 'biuld'"),
        ("expect: {state: open}", "no state 'open'"),
        ("http: {tell: {}}, expect: {runs: 1}", "no call_webhook step 'tell'"),
        ("skills: {biuld: {}}, expect: {runs: 1}", "no skill 'biuld'"),
        ("skills: {build: {outptu: 1}}, expect: {runs: 1}", "did you mean 'output'"),
        ("when: [{aprove: {step: tell}}], expect: {runs: 1}", "did you mean 'approve'"),
        ("when: [{approve: {step: gate}, result: invalid}]", "no step 'gate'"),
        ("when: [{approve: {step: tell, by: bo}, result: forbidden}]", "no member 'bo'"),
        ("when: [{advance: 1m, cancel: {}}], expect: {runs: 1}", "advance"),
    ],
)
def test_a_case_that_would_check_nothing_is_an_error_with_its_line(load, case, complaint):
    with pytest.raises(CheckError, match=r"flow\.test\.yaml:4:") as caught:
        load(case)
    assert complaint in str(caught.value)


async def test_an_unscripted_call_fails_the_case_even_if_a_failure_was_expected(load):
    assert await problems(load("expect: {status: failed}")) == [
        "the skill 'build' was called, and is neither scripted nor loaded"
    ]


async def test_a_loaded_skill_is_called_unless_it_is_scripted(load):
    @skill
    def build(fast: bool):
        return {"size": 2 if fast else 3}

    assert await problems(load("expect: {output: {size: 2}, calls: {build: 1}}"), [as_skill(build)]) == []
    assert await problems(load(f"{SCRIPT}, expect: {{output: {{size: 1}}}}"), [as_skill(build)]) == []


async def test_an_act_that_is_answered_otherwise_ends_the_case(load):
    (problem,) = await problems(load(f"{SCRIPT}, when: [{{cancel: {{}}}}], expect: {{runs: 2}}"))
    assert problem.startswith("cancel: expected ok, got closed (run ")


async def test_a_run_that_is_not_there_fails_the_case(load):
    assert await problems(load(f"{SCRIPT}, expect: {{run: 2, status: failed}}")) == [
        "expect: there is no run 2: the latest is run 1"
    ]


async def test_a_state_that_its_journal_does_not_explain_fails_the_case(load, monkeypatch):
    find_run = Stage.run

    async def change_without_a_record(stage, number):
        run = await find_run(stage, number)
        stage.world.wiring.runs.find(run.id).state.steps[1].crashes = 1
        return run

    scenario = load("skills: {build: {takes: 1m}}, expect: {status: running}")
    assert await problems(scenario) == []
    monkeypatch.setattr(Stage, "run", change_without_a_record)
    assert await problems(scenario) == [
        "run 1: folding its journal gives another 'steps' than the engine holds"
    ]


async def test_an_unscripted_request_fails_the_case(load):
    assert await problems(load("secrets: {key: k}, expect: {status: failed}", WEBHOOK)) == [
        "the step 'call' made a request, and is not scripted under 'http'"
    ]


async def test_a_secret_never_comes_from_the_environment(load, monkeypatch):
    monkeypatch.setenv("THREADWORK_SECRET_KEY", "real")
    scenario = load(
        "http: {call: {}}, expect: {code: delivery_failed, requests: {call: {method: POST}}}", WEBHOOK
    )
    assert await problems(scenario) == ['requests.call.method: expected "POST", but it made no request']


async def test_each_part_of_a_request_can_fail(load):
    parts = "count: 2, url: there, headers: {Content-Type: none}, body: Bye, json: 1"
    scenario = load(
        f"secrets: {{key: k}}, http: {{call: {{}}}}, expect: {{requests: {{call: {{{parts}}}}}}}", WEBHOOK
    )
    assert [problem.partition(":")[0] for problem in await problems(scenario)] == [
        f"requests.call.{part}" for part in ("count", "url", "headers.content-type", "body", "json")
    ]
