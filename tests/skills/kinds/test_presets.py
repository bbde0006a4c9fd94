"""The answers have the shapes that each service documents. `presets/` has the tests on real programs."""

from unittest.mock import ANY

import pytest

KEY = 'api_key = "{{ secrets.key }}"'
SETTINGS = {
    "dify": ("/v1/", KEY),
    "n8n": ("/webhook/triage", 'headers = {X-Key = "{{ secrets.key }}"}'),
    "langflow": ("", f'flow = "my-flow"\n{KEY}'),
    "coze": ("", f'workflow_id = "73"\n{KEY}'),
}


async def call(rig, service, kind, answer):
    path, rest = SETTINGS[kind]
    await rig.open(f'kind = "{kind}"\nurl = "{service.url}{path}"\n{rest}')
    service.answers = [answer]
    return await rig.call({"input": "hi"}, attempts=2)


@pytest.mark.parametrize(
    ("kind", "path", "header", "body", "answer"),
    [
        (
            "dify",
            "/v1/workflows/run",
            ("Authorization", "Bearer s3cret-value"),
            {"inputs": {"input": "hi"}, "user": "threadwork", "response_mode": "blocking"},
            {"task_id": "t", "data": {"status": "succeeded", "outputs": {"text": "ho"}, "error": None}},
        ),
        ("n8n", "/webhook/triage", ("X-Key", "s3cret-value"), {"input": "hi"}, {"text": "ho"}),
        (
            "langflow",
            "/api/v1/run/my-flow",
            ("x-api-key", "s3cret-value"),
            {"input_value": "hi", "input_type": "chat", "output_type": "chat", "session_id": ANY},
            {"outputs": [{"outputs": [{"results": {"message": {"text": "ho", "sender": "Machine"}}}]}]},
        ),
        (
            "coze",
            "/v1/workflow/run",
            ("Authorization", "Bearer s3cret-value"),
            {"workflow_id": "73", "parameters": {"input": "hi"}},
            {"code": 0, "msg": "Success", "data": '{"text": "ho"}'},
        ),
    ],
)
async def test_a_preset_speaks_its_api(rig, service, kind, path, header, body, answer):
    step = await call(rig, service, kind, answer)
    [request] = service.requests
    assert (request.path, request.headers[header[0]], service.bodies) == (path, header[1], [body])
    assert step.output == {"text": "ho"}


@pytest.mark.parametrize(
    ("kind", "answer", "message", "attempts"),
    [
        ("dify", {"data": {"status": "failed", "error": "bad s3cret-value"}}, "failed: bad [secret]", 2),
        ("dify", {"data": {"status": "paused"}}, "paused", 1),
        ("dify", {"answer": "of a chat app"}, "missing required field `data`", 2),
        ("n8n", {"message": "Workflow was started"}, "gave no result", 1),
        ("n8n", {"message": "Workflow executed successfully but no data was returned"}, "gave no result", 1),
        ("n8n", None, "gave no result", 1),
        ("langflow", {"outputs": [{"outputs": []}]}, "Chat Output", 2),
        ("coze", {"code": 4200, "msg": "not published"}, "code 4200: not published", 2),
        ("coze", {"code": 0, "data": "", "interrupt_data": {"type": 2}}, "ask for input", 1),
    ],
)
async def test_a_failure_inside_a_200_fails_the_step(rig, service, kind, answer, message, attempts):
    step = await call(rig, service, kind, answer)
    assert (step.status, step.attempts) == ("failed", attempts)
    assert message in step.message


@pytest.mark.parametrize(
    ("said", "message", "attempts"),
    [("No item to return was found", "gave no result", 1), ("Error in workflow", "500", 2)],
)
async def test_an_n8n_workflow_is_run_again_only_if_it_failed(rig, service, said, message, attempts):
    step = await call(rig, service, "n8n", service.reply(500, f'{{"code":0,"message":"{said}"}}'))
    assert (step.status, step.attempts) == ("failed", attempts)
    assert message in step.message


async def test_an_error_that_the_dify_flow_handled_is_a_success(rig, service):
    step = await call(rig, service, "dify", {"data": {"status": "partial-succeeded", "outputs": {"a": 1}}})
    assert (step.output, step.attempts) == ({"a": 1, "dify_status": "partial-succeeded"}, 1)


async def test_each_run_has_its_own_langflow_session(rig, service):
    await call(
        rig, service, "langflow", {"outputs": [{"outputs": [{"results": {"message": {"text": "ho"}}}]}]}
    )
    await rig.call({"input": "hi", "session_id": ""})
    await rig.call({"input": "hi", "session_id": "ours"})
    first, second, named = (body["session_id"] for body in service.bodies)
    assert first and second and first != second and named == "ours"


@pytest.mark.parametrize("kind", SETTINGS)
async def test_a_gateway_that_gave_up_leaves_the_step_uncertain(rig, service, kind):
    await rig.open(f'kind = "{kind}"\nurl = "{service.url}"\n{SETTINGS[kind][1]}')
    service.answers = [service.reply(524)]
    run = await rig.start({"input": "hi"}, attempts=2, repeatable=False)
    await rig.until(run, lambda step: step.status == "uncertain")
    assert len(service.requests) == 1


async def test_coze_may_answer_in_plain_text(rig, service):
    assert (await call(rig, service, "coze", {"code": 0, "data": "ho"})).output == {"value": "ho"}
