import pytest
from surfing import parse, started

from threadwork.server.web import markdown

GATED = """
name: gated
steps:
  - id: gate
    action: request_approval
    from: bo
    message: Go on?
    timeout: 2h
    fields:
      replicas: {type: integer, default: 3}
      urgent: {type: boolean, required: true}
      regions: {type: list, items: string}
output: {fields: "{{ steps.gate.output.fields }}", comment: "{{ steps.gate.output.comment }}"}
"""
ASKING = """
name: asking
steps: [{id: count, action: ask, to: ana, text: How many?, output: {share: number, extra: object}}]
output: {answer: "{{ steps.count.output }}"}
"""


def said(page):
    return [each.text for each in page.all(class_="prose")]


async def test_replies_stand_under_their_thread(server, ana):
    root = await server.operator.channels.post("general", "root")
    await server.operator.channels.post("general", "later")
    await ana.open(f"channels/general/threads/{root.id}")
    for number in range(4):
        thread = await ana.submit("composer", {"text": f"reply {number}"})
    assert said(thread) == ["root", "reply 0", "reply 1", "reply 2", "reply 3"]
    channel = await ana.open("channels/general")
    assert said(channel) == ["root", "reply 1", "reply 2", "reply 3", "later"]
    assert "4 replies" in channel.text


async def test_a_reaction_counts_each_member_once_in_any_spelling(surf, ana):
    await ana.open("channels/general")
    await ana.submit("composer", {"text": "hello"})
    bo = await surf("bo")
    await bo.open("channels/general")
    for member, emoji in ((ana, "👍"), (ana, ":+1:"), (bo, "👍🏽"), (bo, "🎉")):
        page = await member.submit("react-", {"emoji": emoji})
    assert [chip.text for chip in page.all(class_="chip")] == ["👍 2", "🎉 1"]


async def test_older_pages_lead_to_the_first_message_with_no_gap(server, ana):
    for number in range(230):
        await server.operator.channels.post("general", str(number))
    page = await ana.open("channels/general")
    assert said(page) == [*map(str, range(180, 230))]
    seen = set()
    while page.all(id="older"):
        seen.update(said(page := await ana.follow("Show older")))
    assert seen == {*map(str, range(230))}
    assert said(await ana.follow("latest"))[-1] == "229"


async def test_a_diff_shows_what_it_adds_and_removes(ana):
    await ana.open("channels/general")
    page = await ana.submit(
        "composer", {"text": "--- a\r\n+++ b\r\n@@ -1 +1 @@\r\n-old\r\n+new", "diff": "yes"}
    )
    assert [page.all(class_=look)[0].raw_text for look in ("removed", "added")] == ["-old\n", "+new\n"]


async def test_a_long_message_is_whole_in_its_thread(server, ana):
    await server.operator.channels.post("general", "word " * 10_000 + "end")
    assert "end" not in said(await ana.open("channels/general"))[0]
    assert said(await ana.follow("Read all"))[0].endswith("end")


@pytest.mark.parametrize("name", ["a/b?c=%41#d", "..", "日本"])
async def test_a_channel_of_any_name_can_be_made_and_written_in(ana, name):
    await ana.open("channels")
    await ana.submit("add-form", {"name": name})
    page = await ana.submit("composer", {"text": "hello"})
    assert (page.all("h1")[0].text, said(page)) == (f"#{name}", ["hello"])


async def test_nothing_of_a_closed_channel_reaches_an_outsider(server, surf, ana):
    await server.operator.channels.add("vault", open=False)
    run = await started(server, "channel: vault\n" + ASKING)
    bo, task = await surf("bo", role="admin"), (await server.operator.tasks.inbox()).items[0]
    for path in (
        "channels/vault",
        f"channels/general/threads/{task.event_id}",
        f"runs/{run}",
        f"live?watch={run}",
    ):
        assert (await bo.http.get(f"/app/{path}")).status in (404, 422)
    for path in ("channels", "runs", "inbox"):
        html = (await bo.open(path)).html
        assert "vault" not in html and run not in html
    await bo.request("POST", f"/app/tasks/{task.id}/reply", 404, data=bo.page["sign-out"].values())


async def test_a_run_is_one_card_and_an_approval_takes_typed_fields(server, surf, ana):
    bo = await surf("bo")
    run = await started(server, GATED)
    (card,) = (await ana.open("channels/general")).all(class_="run")
    assert "waits for approval by bo" in card.text
    decision = {
        "decision": "approve",
        "field.urgent": "false",
        "field.regions": "eu\r\n\r\nus ",
        "comment": "fine",
    }
    assert "ana may not answer" in (await ana.submit("answer-", decision, 403)).text
    assert (await bo.open("inbox")).all(class_="due")
    assert (
        "replicas must be an integer"
        in (await bo.submit("answer-", decision | {"field.replicas": "x"}, 422)).text
    )
    assert "Nothing waits on you" in (await bo.submit("answer-", decision)).text
    fields = {"replicas": 3, "urgent": False, "regions": ["eu", "us"]}
    assert (await server.operator.runs.get(run)).output == {"fields": fields, "comment": "fine"}
    page = await ana.open("channels/general")
    (card,) = page.all(class_="run")
    assert "succeeded" in card.text and "Approved by bo fine" in page.text


async def test_a_rejection_needs_no_fields(server, surf):
    bo = await surf("bo")
    run = await started(server, GATED)
    await bo.open("inbox")
    await bo.submit("answer-", {"decision": "reject", "field.replicas": "x"})
    assert (await server.operator.runs.get(run)).code == "approval_rejected"


async def test_a_question_is_answered_or_declined_by_a_form(server, ana):
    answered, declined = await started(server, ASKING), await started(server, ASKING)
    await ana.open("inbox")
    assert "extra is not valid JSON" in (await ana.submit("answer-", {"field.extra": "{"}, 422)).text
    await ana.submit("answer-", {"field.share": ".5", "field.extra": '{"a": 1}'})
    assert "Answered by ana" in ana.page.all(class_="task")[0].text
    await ana.submit("answer-", {"decline": "yes", "reason": "no time"})
    assert (await server.operator.runs.get(answered)).output == {"answer": {"share": 0.5, "extra": {"a": 1}}}
    assert "no time" in (await server.operator.runs.get(declined)).message


async def test_the_stream_tells_the_pages_pulse_and_then_a_new_one(server, ana):
    body = (await ana.open("channels/general")).all("body")[0].attributes
    async with ana.http.get(body["data-live"]) as stream:
        assert await stream.content.readuntil(b"\n\n") == f"data: {body['data-pulse']}\n\n".encode()
        await server.operator.channels.post("general", "news")
        told = await stream.content.readuntil(b"\n\n")
        pulse = (await ana.open("channels/general")).all("body")[0].attributes["data-pulse"]
        assert told == f"data: {pulse}\n\n".encode() and pulse != body["data-pulse"]
        await ana.submit("sign-out", status=401)
        assert await stream.content.read() == b""


@pytest.mark.parametrize(
    ("text", "links"),
    [
        (
            "[a](https://example.org/?x=1&y=2) and http://example.org",
            ["https://example.org/?x=1&y=2", "http://example.org"],
        ),
        ("![picture](https://example.org/a.png)", ["https://example.org/a.png"]),
        ("[a](javascript:alert(1)) [b](JAVA&#x53;CRIPT:x) <data:text/html,x>", []),
        (
            "[c](/app/x) [d](//example.org)",
            [],
        ),
        ("setup.py", []),
    ],
)
def test_links_lead_only_to_the_web(text, links):
    page = parse(markdown.render(text))
    assert [each.attributes["href"] for each in page.all("a")] == links
    assert not page.all("img")


def test_a_mention_is_marked_outside_code():
    page = parse(markdown.render("@r&d team and `@R&D Team`", ("R&D", "R&D Team")))
    assert [each.text for each in page.all(class_="mention")] == ["@r&d team"]
