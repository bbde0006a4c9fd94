import asyncio
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from processes import wait_for
from skills.kinds.asgi import serving
from skills.kinds.tool_server import make_server
from starlette.responses import JSONResponse, Response

from threadwork.compiler.diagnostics import CheckError
from threadwork.errors import ConfigError
from threadwork.plan.signatures import Callee

STDIO = f"""
kind = "mcp"
tool = "work"
argv = {json.dumps([sys.executable, str(Path(__file__).with_name("tool_server.py"))])}
env = {{KEY = "{{{{ secrets.key }}}}"}}
"""


def is_gone(pid):
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return True
    return False


def over_http(url, tool="work", key="{{ secrets.key }}"):
    return f'kind = "mcp"\ntool = "{tool}"\nurl = "{url}/mcp"\nheaders = {{X-Key = "{key}"}}'


def guarded_app(*, legacy=False):
    """With `legacy`, it knows only the handshake of the protocol's versions before 2026, and has sessions."""
    app = make_server().streamable_http_app()

    async def guarded(scope, receive, send):
        headers = dict(scope.get("headers", ()))
        if scope["type"] == "http" and headers.get(b"x-key") != b"s3cret-value":
            await Response(status_code=401)(scope, receive, send)
        elif legacy and headers.get(b"mcp-method") == b"server/discover":
            await Response(status_code=400)(scope, receive, send)
        else:
            await app(scope, receive, send)

    return lambda url: guarded


def test_a_workflow_calls_the_git_server_from_pypi(project):
    git = ["git", "-C", project.folder, "-c", "user.name=ana", "-c", "user.email=ana@example.com"]
    subprocess.run([*git, "init", "-q"], check=True)
    subprocess.run([*git, "commit", "-q", "--allow-empty", "--no-gpg-sign", "-m", "Plant a tree"], check=True)
    argv = json.dumps([sys.executable, "-m", "mcp_server_git"])
    project.write("threadwork.toml", f'[skills.log]\nkind = "mcp"\ntool = "git_log"\nargv = {argv}')
    flow = "name: f\nsteps:\n  - {id: log, action: run_skill, skill: log, with: {repo_path: ., %s: 1}}"
    project.write("good.yaml", flow % "max_count")
    project.write("bad.yaml", flow % "max_cuont")
    assert "did you mean 'max_count'" in project.run("check", "bad.yaml", status=1).stdout
    assert "Plant a tree" in project.json("run", "good.yaml")["steps"][0]["output"]["text"]


@pytest.mark.parametrize("executor", ["local"])  # A worker's session outlives the server.
async def test_a_session_on_stdio_is_reused_reopened_and_closed(rig):
    await rig.open(STDIO)
    runs = [await rig.start({"how": "well"}) for _ in range(3)]
    [first] = {(await rig.end(run)).output["pid"] for run in runs}
    assert "no luck with [secret]" in (await rig.call({"how": "fail"})).message
    assert (await rig.call({"how": "well"})).output == {"pid": first}

    os.kill(first, signal.SIGKILL)
    await asyncio.to_thread(wait_for, lambda: is_gone(first))
    second = (await rig.call({"how": "well"})).output["pid"]
    message = (await rig.call({"how": "die"})).message
    assert message == "the connection to the MCP server broke; it said: dying with [secret]"
    third = (await rig.call({"how": "well"})).output["pid"]
    assert len({first, second, third}) == 3

    await rig.host.close()
    assert is_gone(third)


async def test_progress_shows_and_cancellation_reaches_the_tool(rig, tmp_path):
    async with serving(guarded_app()) as url:
        await rig.open(over_http(url))
        run = await rig.start({"how": "hold", "mark": str(tmp_path / "stopped")})
        await rig.until(run, lambda step: step.progress == "half way")
        await rig.session.runs.cancel(run)
        await asyncio.to_thread(wait_for, (tmp_path / "stopped").exists)
        assert (await rig.call({"how": "well"})).status == "succeeded"


@pytest.mark.parametrize("legacy", [False, True])
async def test_a_server_on_http_may_restart(rig, legacy):
    async with serving(guarded_app(legacy=legacy)) as url:
        await rig.open(over_http(url))
        assert (await rig.call({"how": "well"})).output == {"pid": os.getpid()}
    async with serving(guarded_app(legacy=legacy), int(url.rpartition(":")[2])):
        assert (await rig.call({"how": "well"})).output == {"pid": os.getpid()}
    assert "MCP server" in (await rig.call({"how": "well"})).message


def refusing(status, once):
    """A server with sessions. It answers with `status` to one request for each entry of `once`."""

    def make(url):
        inner = guarded_app(legacy=True)(url)

        async def app(scope, receive, send):
            if scope.get("method") == "POST" and once:
                once.pop()
                error = {"code": -32000, "message": "Bad Request: No valid session ID provided"}
                await JSONResponse({"jsonrpc": "2.0", "id": None, "error": error}, status)(
                    scope, receive, send
                )
            else:
                await inner(scope, receive, send)

        return app

    return make


async def test_a_400_for_a_session_brings_a_new_one(rig):
    async with serving(refusing(400, once := [])) as url:
        await (await rig.open(over_http(url))).call({"how": "well"})
        once.append(True)
        assert (await rig.call({"how": "well"})).output == {"pid": os.getpid()}
        assert not once


async def test_a_gateway_that_gave_up_leaves_the_step_uncertain(rig):
    async with serving(refusing(504, once := [])) as url:
        await (await rig.open(over_http(url))).call({"how": "well"})
        once.append(True)
        run = await rig.start({"how": "well"}, repeatable=False)
        await rig.until(run, lambda step: step.status == "uncertain")


async def test_the_schemas_feed_check(rig):
    async with serving(guarded_app()) as url:
        await rig.open(over_http(url))
        await asyncio.to_thread(lambda: rig.config.skills["it"].signature)
        misnamed = rig.configure(over_http(url, "wrok")).skills["it"]
    reader = {"id": "tell", "action": "send_message", "text": "{{ steps.call.output.pdi }}"}
    with pytest.raises(CheckError) as refused:
        await rig.publish(rig.step(), reader, check=True)
    missing, unknown = (each.message for each in refused.value.diagnostics)
    assert "'how'" in missing and "pid" in unknown
    with pytest.raises(ConfigError, match="no tool 'wrok'; did you mean 'work'"):
        misnamed.signature  # noqa: B018


async def test_a_wrong_key_is_not_retried(rig):
    async with serving(guarded_app()) as url:
        step = await (await rig.open(over_http(url, key="wrong"))).call(attempts=2)
    assert (step.attempts, step.message) == (1, "the MCP server answered 401")


async def test_a_server_that_cannot_start_leaves_its_calls_unchecked_and_fails_them(rig, caplog):
    await rig.open('kind = "mcp"\ntool = "work"\nargv = ["./absent"]')
    assert rig.config.skills["it"].signature == Callee()
    assert "are not checked: cannot run ./absent" in caplog.text
    step = await rig.call(attempts=2)
    assert step.attempts == 1 and step.message.startswith("cannot run ./absent")
