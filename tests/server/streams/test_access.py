from threadwork.service.timeline import feed


async def test_it_takes_a_token_that_may_read(site, follow):
    assert (await follow(token=None))["status"] == 401
    assert (await follow(token="wrong"))["status"] == 401
    assert (await follow(token=await site.token(scopes=["write"])))["status"] == 403


async def test_another_workspace_reads_only_its_own(site, follow):
    olga = await site.other_workspace()
    token = (await olga.tokens.create("olga")).token
    await site.get("/api/v1/me", token)  # A token's first use is recorded.
    await site.post("stored")
    before = site.rows()
    assert (await follow(f"?channel={site.general}", token=token))["status"] == 404
    stream = await follow("?after=0", token=token)
    assert site.rows() == before
    await site.post("new")
    await olga.channels.post("general", "theirs")
    assert await stream.texts(1) == ["theirs"]


async def test_a_closed_channel_is_read_only_from_inside(site, follow):
    token = (await site.ana.members.invite("bo", role="admin")).token
    vault = await site.ana.channels.add("vault", open=False)
    await site.post("stored secret", "vault")
    assert (await follow(f"?channel={vault.id}", token=token))["status"] == 404
    stream = await follow("?after=0", token=token)
    await site.post("new secret", "vault")
    await site.post("for all")
    assert await stream.texts(1) == ["for all"]

    await site.ana.channels.join("vault", "bo")
    await site.post("inside", "vault")
    assert await stream.texts(1) == ["inside"]
    await site.ana.channels.leave("vault", "bo")
    await site.post("secret again", "vault")
    await site.post("for all again")
    assert await stream.texts(1) == ["for all again"]


async def test_a_revoked_token_gets_no_further_event(site, follow):
    token = await site.ana.tokens.create("ana")
    stream = await follow(token=token.token)
    await site.ana.tokens.revoke(token.id)
    await site.post("too late")
    await stream.ends(1008)


async def test_a_removed_members_quiet_stream_ends_at_a_heartbeat(site, follow):
    await site.start(heartbeat_seconds=0.02)
    stream = await follow(token=(await site.ana.members.invite("bo")).token)
    await site.ana.members.remove("bo")
    await stream.ends(1008)


async def test_opening_a_stream_counts_as_a_request(site, follow):
    await site.start(member_rate="1/h")
    assert (await follow()).cursor == "0"
    assert (await follow())["status"] == 429


async def test_a_member_has_a_bounded_number_of_streams(site, follow, monkeypatch):
    monkeypatch.setattr(feed, "MAX_LISTENERS", 2)
    assert [(await follow()).cursor for _ in range(2)] == ["0", "0"]
    assert (await follow())["status"] == 429
    assert (await follow(token=(await site.ana.members.invite("bo")).token)).cursor == "0"
