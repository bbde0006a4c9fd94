"""A hook's path and secret: how long they live, and who may have them."""

from urllib.error import HTTPError
from urllib.request import ProxyHandler, Request, build_opener

import pytest
from processes import Terminal, finish
from serving import serve

from threadwork.errors import ForbiddenError, InvalidError, NotFoundError

HOOKED = "name: hooked\ntrigger: {on: webhook}\nsteps: [{id: say, action: send_message, text: hi}]\n"
BY_HAND = HOOKED.replace("trigger: {on: webhook}\n", "")
OWN = "8f742231b10e8888abcd99yyyzzz85a5"


async def test_they_outlive_versions_and_end_with_the_workflow(publish):
    hook = await publish(activate=False)
    workflows = hook.ana.workflows
    assert (await hook.send()).status == 404
    assert "no active version" in str(await hook.refusals())
    for change, status in [
        (lambda: workflows.activate("hooked"), 202),
        (lambda: workflows.publish(HOOKED), 202),
        (lambda: workflows.publish(BY_HAND), 404),
        (lambda: workflows.rollback("hooked"), 202),
        (lambda: workflows.deactivate("hooked"), 404),
        (lambda: workflows.activate("hooked", 2), 202),
    ]:
        await change()
        assert (await hook.send()).status == status
    again = (await workflows.publish(HOOKED)).hook
    assert (again.path, again.secret) == (hook.path, hook.secret)

    await hook.ana.runs.cancel((await hook.runs())[-1])
    await workflows.delete("hooked")
    assert (await workflows.publish(HOOKED)).hook.path != hook.path
    assert (await hook.send()).status == 404


async def test_each_binding_has_its_own(publish):
    hook = await publish()
    await hook.ana.workflows.activate("hooked", binding="Staging")
    staging = await hook.server.client().hooks.get("hooked", binding="staging")
    hook.path = staging.path
    assert (await hook.send()).status == 401
    assert (await hook.post("{}", {"X-Webhook-Secret": staging.secret})).status == 202
    with pytest.raises(NotFoundError, match="did you mean 'staging'"):
        await hook.ana.hooks.get("hooked", binding="stagin")


async def test_only_those_who_steer_the_workflow_get_the_secret(server):
    await server.operator.workflows.publish(HOOKED)
    bo = server.client(await server.member("bo"))
    reader = server.client((await server.operator.tokens.create("ana", scopes=["read"])).token)
    assert (await bo.workflows.publish(HOOKED, activate=False)).hook is None
    for act in (bo.hooks.get, bo.hooks.rotate, reader.hooks.get):
        with pytest.raises(ForbiddenError):
            await act("hooked")


async def test_an_admin_outside_its_channel_does_not_get_the_secret(server):
    await server.operator.channels.add("closed", open=False)
    await server.operator.workflows.publish(HOOKED, channel="closed")
    cy = server.client(await server.member("cy", role="admin"))
    assert (await cy.workflows.publish(HOOKED + "title: t", channel="general", activate=False)).hook is None
    with pytest.raises(NotFoundError):
        await cy.hooks.get("hooked")


async def test_a_workflow_without_the_trigger_has_no_hook(server):
    assert (await server.client().workflows.publish(BY_HAND)).hook is None
    with pytest.raises(NotFoundError, match="has no hook"):
        await server.client().hooks.get("hooked")


async def test_a_secret_that_cannot_serve_is_refused_and_not_repeated(publish):
    hook = await publish("verify: standard")
    for secret in ("A" * 15, "A" * 1028, f"{OWN}\n{OWN}", "whsec_not base64 at all"):
        with pytest.raises(InvalidError) as refusal:
            await hook.server.client().hooks.rotate("hooked", secret=secret)
        assert secret not in str(refusal.value)
    with pytest.raises(InvalidError, match="30 days"):
        await hook.ana.hooks.rotate("hooked", overlap_ms=-1)
    assert (await hook.ana.hooks.get("hooked")).secret == hook.secret


async def test_setting_the_same_secret_again_keeps_the_overlap_or_ends_it(publish):
    hook = await publish()
    for overlap_ms, status in [(None, 202), (None, 202), (0, 401), (None, 401)]:
        await hook.ana.hooks.rotate("hooked", secret=OWN, overlap_ms=overlap_ms)
        assert (await hook.send()).status == status


def test_the_commands_beside_a_server_and_through_it(project):

    def status(secret):
        request = Request(server.url + hook["path"], b"{}", {"X-Webhook-Secret": secret})
        try:
            return build_opener(ProxyHandler({})).open(request).status
        except HTTPError as error:
            return error.code

    project.write("hooked.yaml", HOOKED)
    server = serve(project)
    remote = ("--url", server.url, "--token", server.token)
    hook = project.json("publish", "hooked.yaml", "--activate")["hook"]
    assert (status(hook["secret"]), status(OWN)) == (202, 401)
    shown = project.run("hook", "show", "hooked").stdout
    assert all(each in shown for each in (*hook.values(), "the secret does not match"))

    with project.write("own", f"\ufeff{OWN}\r\n").open("rb") as file:
        rotated = project.run("hook", "rotate", "hooked", "--set", "--overlap", "0", *remote, stdin=file)
    assert OWN not in rotated.stdout
    assert (status(hook["secret"]), status(OWN)) == (401, 202)

    terminal = Terminal(project, "hook", "rotate", "hooked", "--set", "--overlap", "1h")
    terminal.answer("Secret: ", f"{OWN[::-1]}\n")
    assert OWN[::-1] not in terminal.finish()
    assert (status(OWN), status(OWN[::-1])) == (202, 202)
    server.terminate()
    assert OWN not in finish(server, None).stderr
