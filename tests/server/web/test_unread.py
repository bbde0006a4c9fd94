from playwright.async_api import expect
from surfing import link_for


async def unread(surfer):
    return [each.text for each in (await surfer.open("inbox"))["nav"].all(class_="unread")]


async def test_a_first_direct_message_is_marked_on_every_device_until_one_shows_it(server, open_page):
    laptop = await open_page(await link_for(server, "bo"))
    channel = await server.operator.channels.direct("bo")
    await server.operator.channels.post(channel.id, "hello")
    phone = await open_page(await link_for(server, "bo"))
    for page in (laptop, phone):
        await expect(page.locator("#nav .unread")).to_contain_text("ana")
    await phone.locator("#nav .unread").click()
    for page in (laptop, phone):
        await expect(page.locator("#nav .unread")).to_have_count(0)


async def test_a_reply_under_an_old_message_is_linked_until_it_is_read(server, surf):
    channels, bo = server.operator.channels, await surf("bo")
    old, other = await channels.post("general", "an old plan"), await channels.post("general", "another")
    for number in range(50):
        await channels.post("general", f"message {number}")
    await bo.open("channels/general")
    await channels.post("general", "@bo look", reply_to=old.id)
    await channels.post("general", "more", reply_to=other.id)
    await bo.open("channels/general")
    assert await unread(bo) == ["#general"]
    await bo.open("channels/general")
    assert "@bo look" in (await bo.follow("an old plan")).text
    assert [each.text for each in (await bo.open("channels/general"))["unread-threads"].all("a")] == [
        "another"
    ]
    await bo.submit("unread-threads")
    assert await unread(bo) == []


async def test_only_what_others_say_is_unread_and_a_hidden_tab_reads_nothing(server, surf, ana):
    channels, bo = server.operator.channels, await surf("bo")
    said = await channels.post("general", "hello")
    await bo.request("GET", "/app/channels/general", headers={"Tab-Hidden": "true"})
    assert (await unread(ana), await unread(bo)) == ([], ["#general"])
    await bo.open("channels/general")
    await channels.react("general", said.id, "👍")
    assert await unread(bo) == []


async def test_a_tab_that_opens_in_the_background_reads_once_it_shows(server, surf, open_page):
    bo = await surf("bo")
    page = await open_page(await link_for(server, "bo"))
    await page.goto(f"{server.url}/app/inbox")
    await server.operator.channels.post("general", "hello")
    await page.add_init_script("Object.defineProperty(document, 'hidden', {value: true, writable: true})")
    await page.goto(f"{server.url}/app/channels/general", wait_until="networkidle")
    assert await unread(bo) == ["#general"]
    await page.evaluate("document.hidden = false; document.dispatchEvent(new Event('visibilitychange'))")
    await expect(page.locator("#nav .unread")).to_have_count(0)
    assert await unread(bo) == []
