import asyncio

from aiohttp import web
from processes import Project
from standardwebhooks import Webhook


async def test_a_call_fails_and_is_replayed_from_the_command_line(tmp_path, receiver):
    async def refuse_the_first(_):
        return web.Response(status=401 if len(receiver.requests) == 1 else 200, text="who?")

    def session(project):
        project.write("threadwork.toml", f'[egress]\nallow = ["{receiver.place}"]')
        project.write(
            "flow.yaml",
            f"""
            name: flow
            steps:
              - id: call
                action: call_webhook
                url: {receiver.url}/hook
                json: {{token: "{{{{ secrets.token }}}}"}}
            """,
        )
        with project.write("value", "s3cret\r\n").open() as value:
            project.run("secret", "set", "token", stdin=value)
        project.run("run", "flow.yaml", status=1)
        assert "answered 401: who?" in project.run("dlq", "show", "1").stdout
        assert "replayed" in project.run("dlq", "replay", "--all").stdout
        assert [run["status"] for run in project.json("resume")] == ["succeeded"]
        return project.run("secret", "signing-key").stdout.strip()

    receiver.answer = refuse_the_first
    with Project(tmp_path) as project:
        key = await asyncio.to_thread(session, project)
    sent = [Webhook(key).verify(each.body, dict(each.headers)) for each in receiver.requests]
    assert sent == [{"token": "s3cret"}] * 2
