import json


async def test_a_workflow_s_page_says_where_its_time_goes(server, ana):
    steps = [{"id": name, "action": "send_message", "text": "Hi"} for name in ("first", "second")]
    await server.operator.workflows.publish(json.dumps({"name": "two", "steps": steps}))
    await server.operator.runs.start("two")
    async with ana.http.get("/app/workflows/two") as response:
        page = await response.text()
    assert "first → second" in page and "<b>second</b> waits" in page
