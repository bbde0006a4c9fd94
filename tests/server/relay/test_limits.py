import json

import pytest
from live import close_code, signed

from threadwork.service.timeline import feed


async def test_a_malformed_frame_gets_a_notice_and_the_connection_goes_on(cy):
    frames = ["", "{", "{}", "[]", "1", '["EVENT"]', '["EVENT", {}]', '["EVENT", {"id": 1}]', '["REQ"]']
    frames += ['["REQ", 1, {}]', '["CLOSE"]', '["COUNT", "s", {}]', '["REQ", "\\ud800", {}]', "[" * 100_000]
    frames += [b"\xff", b'["REQ", "\xff", {}]', '["REQ", "s", {"limit": 1e999}]', f"[{'9' * 5000}]"]
    for frame in frames:
        await cy.socket.send(frame)
        verb, words = await cy.receive()
        assert verb == "NOTICE" and words.startswith("invalid: "), frame[:40]
    assert await cy.stored({}) == []


async def test_a_malformed_event_is_refused(site, cy, here):
    for kind in (7, 9, 9000, 9002, 9021, 46030):
        good = signed(cy.keys, kind, "+", here, ["e", "0" * 64])
        flaws = [
            {"kind": "9"},
            {"kind": 2**70},
            {"created_at": 2**70},
            {"created_at": 1.5},
            {"content": None},
        ]
        flaws += [{"tags": [[1]]}, {"tags": [[]]}, {"tags": [["h"], ["e"]]}, {"tags": [here, here]}]
        flaws += [{"tags": [["h", "\0"], ["e", "\0"]]}, {"sig": "zz"}, {"id": ""}]
        for flaw in flaws:
            accepted, why = await cy.verdict("EVENT", good | flaw)
            assert not accepted and why.startswith("invalid: "), (kind, flaw)
        for tags in ([], [["h"]], [here, here], [["e", "x"], ["d", "y"], ["p", "z"]]):
            assert (await cy.publish(kind, "+", *tags))[1].startswith("invalid: "), (kind, tags)
    assert await cy.stored({}) == []


async def test_a_malformed_filter_is_refused(cy):
    flawed = [1, [], {"kinds": 9}, {"kinds": ["9"]}, {"kinds": [65536]}, {"ids": ["ab"]}, {"limit": -1}]
    flawed += [{"since": 2**63}, {"search": "x"}, {"#long": ["x"]}, {"#t": [["x"]]}, {"#t": ["x" * 257]}]
    for each in flawed:
        assert (await cy.subscribe(each)).startswith("invalid: "), each
    assert (await cy.subscribe()).startswith("invalid: ")


async def test_the_limits_of_a_request_hold_on_both_sides(cy):
    for over, expected in ((0, list), (1, str)):
        assert isinstance(await cy.subscribe({}, name="n" * (64 + over)), expected)
        assert isinstance(await cy.subscribe(*[{}] * (10 + over)), expected)
        assert isinstance(await cy.subscribe({"#t": [*map(str, range(1000 + over))]}), expected)
    for number in range(99):
        assert await cy.subscribe({}, name=str(number)) == []
    assert "at most 100 subscriptions" in await cy.subscribe({}, name="more")
    assert await cy.subscribe({}, name="0") == []


async def test_a_text_has_the_same_limit_as_on_http(cy, here):
    assert await cy.publish(9, "x" * 256 * 1024, here) == (True, "")
    assert "262,144 bytes" in (await cy.publish(9, "x" * (256 * 1024 + 1), here))[1]


async def test_a_frame_has_the_limit_of_a_body(site, keys):
    await site.start(max_body_bytes=2000)
    cy, request = await site.relay(keys), json.dumps(["REQ", "s", {}])
    await cy.socket.send(request.ljust(2000))
    assert await cy.receive() == ["EOSE", "s"]
    await cy.socket.send(request.ljust(2001))
    assert await close_code(cy.socket) == 1009


@pytest.mark.parametrize(("noun", "rate"), [("member", "3/h"), ("workspace", "3/h"), ("channel", "2/h")])
async def test_rate_limits_are_shared_with_http(site, keys, here, noun, rate):
    await site.start(**{f"{noun}_rate": rate})
    cy, headers = await site.relay(keys), {"Authorization": f"Bearer {await site.token('cy')}"}
    url = f"{site.url}/api/v1/channels/general/messages"
    async with site.http.post(url, json={"text": "one"}, headers=headers) as response:
        assert response.ok
    assert await cy.publish(9, "two", here) == (True, "")
    refusal = f"rate-limited: this {noun} is over its limit of {rate}"
    assert await cy.publish(9, "three", here) == (False, refusal)
    assert await site.texts() == ["one", "two"]
    assert noun == "channel" or await cy.subscribe({}) == refusal


async def test_a_member_has_a_bounded_number_of_connections(site, cy, monkeypatch):
    monkeypatch.setattr(feed, "MAX_LISTENERS", 1)
    second = await site.relay()
    second.keys = cy.keys
    assert (await second.authenticate())[1].startswith("rate-limited: ")
    await cy.socket.close()
    await site.until_listeners(0)
    assert await second.authenticate() == (True, "")


async def test_a_client_that_stops_reading_is_dropped(site):
    await site.start(stall_seconds=0.05)
    slow = await site.socket("/", await site.token(), sock=site.narrow_socket())
    await slow.send('["REQ", "s", {}]')
    await slow.recv()
    slow.transport.pause_reading()
    assert site.listeners() == 1
    while site.listeners():
        await site.post("x" * 250_000)
