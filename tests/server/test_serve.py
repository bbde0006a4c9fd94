"""`threadwork serve`, as a real process."""

import asyncio
import json
import signal

import pytest
from processes import finish, read_until
from serving import serve

from threadwork.client import Client

RELEASE = """
name: release
trigger: {on: message_posted, filter: 'trigger.text.startsWith("ship ")'}
steps:
  - {id: review, action: ask, to: reviewer, text: "Review {{ trigger.text }}", output: {risk: string}}
  - {id: gate, action: request_approval, from: ana, message: "Risk: {{ steps.review.output.risk }}"}
  - {id: done, action: send_message, reply_in_thread: true, text: Shipped}
"""


def saying(text):
    return f"steps: [{{id: say, action: send_message, text: {text}}}]"


async def test_a_run_asks_an_agent_waits_across_a_kill_and_replies_once(project):
    first = serve(project)
    async with Client(first.url, first.token) as ana:
        invited = await ana.members.invite("reviewer", kind="agent")
        await ana.workflows.publish(RELEASE)
        message = await ana.channels.post("general", "ship 1.4")
        async with Client(first.url, invited.token) as agent:
            (task,) = (await agent.tasks.inbox(wait=30)).items
            assert task.text == "Review ship 1.4"
            assert await agent.tasks.reply(task.id, "k", output={"risk": "low"}) == "ok"
        (approval,) = (await ana.tasks.inbox(wait=30)).items
    first.kill()
    assert first.wait() == -signal.SIGKILL

    second = serve(project)
    assert second.token is None
    async with Client(second.url, first.token) as ana, Client(second.url, invited.token) as agent:
        assert (await ana.tasks.inbox()).items == [approval]
        assert await agent.tasks.reply(task.id, "k", output={"risk": "low"}) == "replayed"
        assert [await ana.tasks.decide(approval.id, True) for _ in range(2)] == ["ok", "replayed"]
        assert (await ana.runs.get(approval.run, wait=30)).status == "succeeded"
        said = (await ana.channels.timeline("general", kinds=[9])).items
        assert [each.target for each in said if each.content == "Shipped"] == [message.id]
        assert len((await ana.runs.find()).items) == 1


async def test_sigterm_answers_those_who_wait_and_lets_a_call_finish(project):
    project.write(
        "skills.py",
        """
        import sys
        from threadwork import skill

        @skill("slow")
        def slow() -> dict[str, str]:
            print("calling", flush=True)
            return {"read": sys.stdin.readline().strip()}
        """,
    )
    process = serve(project, "--skills", "skills.py", stdin=-1)
    url, token = process.url, process.token
    async with Client(url, token, retries=0) as ana:
        await ana.workflows.publish("name: slow\nsteps: [{id: call, action: run_skill, skill: slow}]")
        run = await ana.runs.start("slow")
        read_until(process.stderr, "calling")
    reader, writer = await asyncio.open_connection("127.0.0.1", int(url.rpartition(":")[2]))
    # The answer to the first request shows that the server has taken up the connection, and the second.
    request = "GET {} HTTP/1.1\r\nHost: a\r\nAuthorization: Bearer {}\r\n\r\n"
    writer.write(
        (request.format("/healthz", token) + request.format("/api/v1/inbox?wait=60", token)).encode()
    )
    await reader.readuntil(b'"ok"}')
    process.terminate()
    assert (await reader.read()).endswith(b'{"items":[],"next":null}')
    writer.close()
    process.stdin.write("in time\n")
    finish(process)

    again = serve(project, env={"THREADWORK_URL": url, "THREADWORK_TOKEN": token})
    async with Client(again.url, token) as ana:
        (step,) = (await ana.runs.get(run.id)).steps
    assert (step.status, step.output) == ("succeeded", {"read": "in time"})


async def test_a_watched_folder_is_followed_and_a_broken_file_changes_nothing(project):
    project.write("flows/hello.yaml", saying("one"))
    process = serve(project, "--workflows", "flows", "--watch")
    async with Client(process.url, process.token) as ana:
        assert (await ana.workflows.get("hello")).active_version == 1
        project.write("flows/hello.yaml", "steps: [{id: say, action: send_mesage}]")
        assert "flows/hello.yaml:1:" in read_until(process.stderr, "send_mesage")
        assert (await ana.runs.start("hello")).version == 1
        project.write("flows/hello.yaml", saying("two"))
        read_until(process.stderr, "hello is active at version 2")
        assert (await ana.runs.start("hello")).version == 2
    process.terminate()
    finish(process)


@pytest.mark.parametrize(
    ("arguments", "message"), [(["--host", "0.0.0.0"], "--tls-cert"), (["--watch"], "needs --workflows")]
)
def test_a_refused_start_leaves_nothing_behind(project, arguments, message):
    assert message in project.run("serve", "--port", 0, *arguments, status=2).stderr
    assert not (project.folder / ".threadwork").exists()


async def test_what_became_due_while_no_server_ran_meets_the_edited_folder(project):
    def ticking(text):
        return f"trigger: {{on: schedule, interval: 1s, missed: all}}\n{saying(text)}"

    project.write("flows/tick.yaml", ticking("old"))
    first = serve(project, "--workflows", "flows")
    first.terminate()
    finish(first)
    earlier = {run["id"] for run in json.loads(project.run("runs", "--json").stdout)}
    for number in range(5):  # These are published first.
        project.write(f"flows/other{number}.yaml", saying("hi"))
    project.write("flows/tick.yaml", ticking("new"))
    await asyncio.sleep(1)
    second = serve(project, "--workflows", "flows")
    async with Client(second.url, first.token) as ana:
        while not (runs := [run for run in (await ana.runs.find()).items if run.id not in earlier]):
            await asyncio.sleep(0.05)
    assert {run.version for run in runs} == {2}
