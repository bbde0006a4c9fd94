async def test_an_admin_invites_a_person_by_a_link_and_an_agent_by_a_token(server, surf, ana):
    await ana.open("admin/members")
    link = (await ana.submit("invite-form", {"name": "bo"})).all("pre")[0].text
    assert link.startswith(server.url)
    assert "bo" in (await (await surf()).sign_in(link))["sign-out"].text
    token = (await ana.submit("invite-form", {"name": "robot", "kind": "agent"})).all("pre")[0].text
    assert (await server.client(token).members.me()).kind == "agent"


async def test_a_token_is_shown_once_and_can_be_revoked(server, surf):
    bo = await surf("bo")
    await bo.open("admin/tokens")
    token = (await bo.submit("add-form", {"scope": "read", "days": "1"})).all("pre")[0].text
    assert (await server.request("GET", "/api/v1/inbox", token=token)).status == 200
    assert token not in (await bo.open("admin/tokens")).html
    await bo.submit("revoke-")
    assert (await server.request("GET", "/api/v1/inbox", token=token)).status == 401


async def test_a_secret_is_written_and_never_shown(server, ana):
    await ana.open("admin/secrets")
    page = await ana.submit("set-form", {"name": "deploy_key", "value": "hunter2-hunter2"})
    assert "deploy_key" in page.text and "hunter2" not in page.html
    await ana.submit("remove-")
    assert await server.operator.secrets.all() == []


async def test_only_admins_see_secrets_and_deliveries(surf):
    bo = await surf("bo")
    for path in ("secrets", "dead-letters", "dead-letters/1", "endpoints"):
        await bo.open(f"admin/{path}", 403)
