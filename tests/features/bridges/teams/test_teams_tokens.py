"""Teams: whose requests count, and where the bot's token goes."""

from features.bridges.rig import sees
from features.bridges.teams.fake import TENANT


async def test_only_a_current_token_of_the_platform_for_this_bot_counts(rig):
    fake = await rig.connect("teams")
    changes = [{"aud": "another"}, {"iss": "another"}, {"exp": 1}, {"kid": "unknown"}, {"kid": "other"}]
    for token in ("", "a.b.c", *(fake.token(**each) for each in changes)):
        assert (await fake.post(fake.event(fake.ana, "forged"), token))[0] == 401
    assert fake.key_fetches == 1
    assert (await fake.post([], fake.token()))[0] in (400, 422)
    fake.signing_key = "second"
    rig.clock.skip(10_000)
    await fake.say(fake.ana, "after a rotation")
    assert await rig.said() == ["after a rotation"]


async def test_teams_hears_only_its_tenant_and_gives_its_token_only_to_the_connector(rig):
    fake = await rig.connect("teams")
    assert (await fake.post(fake.event(fake.ana, "no"), fake.token(serviceurl="https://a.test")))[0] == 401
    await fake.say(fake.ana, "no", channelId="webchat")
    await fake.say(fake.ana, "no", channelData={"tenant": {"id": "another"}})
    path = f"/emea/v3/attachments/{fake.store(b'123')}/views/original"
    hosts = (fake.url, fake.url.replace("127.0.0.1", "localhost"))
    images = [{"contentType": "image/*", "contentUrl": host + path} for host in hosts]
    await fake.say(fake.ana, "look", attachments=images)
    await sees(fake, fake.ana, "Teams does not give it to a bot")
    assert await rig.said() == ["look"]
    assert [each["size"] for each in (await rig.ana.channels.timeline("general")).items[-1].files] == [3]


async def test_an_image_cannot_name_another_call_of_the_connector(rig):
    fake = await rig.connect("teams")
    other = f"/download/{fake.store(b'for the bot alone')}"
    paths = [f"{other}{mark}/v3/attachments/1/views/original" for mark in "?#"]
    paths += [f"/v3/attachments/{up}/{up}{other}" for up in ("..", "%2e%2e")]
    images = [{"contentType": "image/*", "contentUrl": fake.url + path} for path in paths]
    await fake.say(fake.ana, "look", attachments=images)
    await rig.rest()
    assert await rig.said() == ["look"] and not fake.violations  # The fake's OneDrive got no token.


async def test_a_mistyped_tenant_is_named(rig):
    await rig.connect("teams")
    await rig.ana.bridges.add("teams", settings={"tenant_id": f" {TENANT}\r"})
    assert all(each.ok for each in await rig.ana.bridges.check("teams"))
    for wrong in ("a\tb", "example.onmicrosoft.com", TENANT[1:], ""):
        await rig.ana.bridges.add("teams", settings={"tenant_id": wrong})
        (finding,) = await rig.ana.bridges.check("teams")
        assert not finding.ok and "tenant's GUID" in finding.text
