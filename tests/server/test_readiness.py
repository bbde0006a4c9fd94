async def test_a_server_is_not_ready_while_its_store_is_full(server):
    async def ready():
        return (await server.request("GET", "/readyz", token=None)).status

    async def post():
        path = "/api/v1/channels/general/messages"
        return (await server.request("POST", path, {"text": "x" * 20_000})).status

    db = server.host.wiring.db
    assert await ready() == 200
    db.all(f"PRAGMA max_page_count = {db.value('PRAGMA page_count')}")
    assert [await post() for _ in range(10)][-1] == 503
    assert (await ready(), await ready()) == (503, 503)
    db.all("PRAGMA max_page_count = 100000")
    assert await ready() == 200
    assert await post() == 201
