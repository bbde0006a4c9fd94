"""Each test runs on both databases, and expects the same of them."""

import json
from contextlib import asynccontextmanager
from functools import partial

import pytest
from postgres import postgres_database, postgres_url  # noqa: F401
from waiting import until

from threadwork.access.access import Access
from threadwork.app.host import Host, Options
from threadwork.app.operator.backups import back_up
from threadwork.errors import InvalidError
from threadwork.service.search import indexer, runs
from threadwork.store.locations import parse_location
from threadwork.store.postgres.numbering import continue_numbering

ORDER = {
    "name": "order",
    "title": "Order for {{ input.who }}",
    "input": {
        "who": {"type": "string", "default": "nobody"},
        "more": {"type": "any"},
        "ok": {"type": "boolean", "default": True},
    },
    "steps": [{"id": "check", "if": "input.ok == false", "action": "fail", "message": "no"}],
}


class Shop:
    def __init__(self, host):
        self.host, self.ana, self.db = host, host.operator(), host.wiring.db

    def member(self, name):
        known = self.host.operator(name).access
        return self.host.session(Access(known.storage, known.workspace, known.member, operator=False))

    async def order(self, workflow="order", **input):
        return (await self.ana.runs.get((await self.ana.runs.start(workflow, input)).id, wait=30)).id

    async def runs(self, text, by=None, **filters):
        return [run.id for run in (await (by or self.ana).runs.find(search=text, **filters)).items]

    async def messages(self, text, by=None):
        return [each.excerpt for each in (await (by or self.ana).channels.search(text)).items]


@asynccontextmanager
async def opened(folder, url=None, role="service"):
    database = url and parse_location(url)
    host = await Host.open(Options(folder=folder, role=role, first_owner="ana", database=database))
    try:
        yield Shop(host)
    finally:
        await host.close()


@pytest.fixture(params=["sqlite", "postgresql"])
def url(request):
    return request.getfixturevalue("postgres_url") if request.param == "postgresql" else None


@pytest.fixture
async def shop(tmp_path, url):
    async with opened(tmp_path / "data", url) as shop:
        await shop.ana.workflows.publish(json.dumps(ORDER))
        yield shop


async def test_whole_words_match_in_any_case_at_any_depth(shop):
    more = {"lines": [{"sku": "AB-4711", "price": 12.5, "count": 300.0}], "mail": "Jo@Example.org"}
    more |= {"city": "Straße İzmir МОСКВА 東京都 नमस्ते", "token": "x" * 3000, "gone": None}
    found, other = await shop.order(who="Zoë", more=more), await shop.order(who="Li", more=[47110, 5.12])
    for text in (
        "4711", "ab-4711", "ZOË", "zoe\u0308", "12.5", "300", "jo@example.org", "STRASSE", "izmir", "москва",
        "東京", "नमस्ते", "４７１１", "4711.", " order  zoë 4711 ",
    ):  # fmt: skip
        assert await shop.runs(text) == [found], text
    for text in ("471", "12", "5", "sku", "null", "none", "zoe", "zoë li", "नमस", "x" * 200):
        assert await shop.runs(text) == [], text
    assert await shop.runs("order") == await shop.runs(" ") == [other, found]


async def test_a_text_is_never_syntax(shop):
    found, _ = await shop.order(who="this AND that"), await shop.order(who="other")
    for text in (
        '"this',
        "this*",
        "-this",
        "!this",
        "this & and",
        "this:*",
        "'this'\\",
        "^this\0",
        "(AND",
        "%this_",
    ):
        assert await shop.runs(text) == [found], text
    for text in (
        "this OR other",
        "NOT this",
        "th*",
        "words:this",
        "NEAR(this that)",
        "*",
        "'",
        "@0",
        "%",
        "\ud800",
    ):
        assert await shop.runs(text) == await shop.messages(text) == [], text
    assert await shop.runs(f"#open{shop.ana.access.workspace.id.replace('-', '')}") == []
    with pytest.raises(InvalidError, match="at most 64 words"):
        await shop.runs(" ".join(map(str, range(65))))


async def test_a_large_input_is_found_by_its_short_values(shop):
    found = await shop.order(more={"scan": "ж " * 400_000, "order": 4711, "all": [*range(10_000, 40_000)]})
    assert await shop.runs("4711 39999") == [found]


async def test_filters_and_pages_combine_with_the_words(shop, monkeypatch):
    monkeypatch.setattr(runs, "_STRIDE", 2)
    made = [(await shop.order(who=f"w{n % 2}", ok=n % 5 > 0), n) for n in range(21)][::-1]
    for status, fails in (("failed", True), ("succeeded", False)):
        found, cursor = [], None
        while page := await shop.ana.runs.find(search="w0", status=status, limit=2, cursor=cursor):
            found += [run.id for run in page.items]
            if (cursor := page.next) is None:
                break
        assert found == [run for run, n in made if n % 2 == 0 and (n % 5 == 0) == fails]


async def test_a_search_goes_on_through_older_stretches_of_the_index(shop, tmp_path, url):
    made = []
    for number in (0, 262_142, 0, 0, 2_000_000):
        if number:
            async with opened(tmp_path / "data", url) as other:
                await other.host.storage.commits.submit(partial(go_on_after, other.db, number))
        made.insert(0, await shop.order(who="Li"))
    assert shop.db.value("SELECT max(number) FROM runs") > 2_000_000
    assert await shop.runs("li") == made
    page = await shop.ana.runs.find(search="li", limit=2)
    assert await shop.runs("li", cursor=page.next) == made[2:]
    await shop.ana.audit.erase(made.pop(0))
    assert await shop.runs("order li") == made


async def test_a_page_takes_as_many_queries_as_a_run_and_says_the_same(shop, tmp_path, url, monkeypatch):
    made = [await shop.order(who="Li", ok=n > 0, more="x" * 40_000 * (n == 1)) for n in range(12)]
    await shop.ana.runs.get((await shop.ana.runs.retry(made[0])).id, wait=30)
    await shop.runs("li")
    async with opened(tmp_path / "data", url) as other:
        asked, query = [], other.db.all
        monkeypatch.setattr(other.db, "all", lambda sql, *more: asked.append(sql) or query(sql, *more))
        page = (await other.ana.runs.find(search="li")).items
        assert 0 < len([sql for sql in asked if "journal" in sql or "FROM runs" in sql]) < len(page) == 13
        assert page == [await shop.ana.runs.get(each.id) for each in page]
        await shop.ana.audit.erase(made[5])
        assert [each.id for each in (await other.ana.runs.find()).items if each.erased] == [made[5]]


def go_on_after(db, number):
    if db.spans_machines:
        continue_numbering(db, {"runs": number})
    else:
        db.execute("UPDATE sqlite_sequence SET seq = ? WHERE name = 'runs'", (number,))


async def test_a_member_finds_only_what_they_may_see_now(shop):
    await shop.ana.members.add("bo", role="admin")
    await shop.ana.channels.add("hr", open=False)
    await shop.ana.workflows.publish(json.dumps(ORDER | {"name": "pay", "channel": "hr"}))
    seen, hidden, bo = (
        await shop.order(who="salary"),
        await shop.order("pay", who="salary"),
        shop.member("bo"),
    )
    await shop.ana.channels.post("general", "salary day")
    await shop.ana.channels.post("hr", "salary list")
    assert await shop.runs("salary") == [hidden, seen]
    for filters in ({}, {"limit": 1}, {"status": "succeeded", "limit": 1}):
        assert await shop.runs("salary", bo, **filters) == [seen]
    assert await shop.messages("salary", bo) == ["salary day"]
    await shop.ana.channels.join("hr", "bo")
    assert await shop.runs("salary", bo) == [hidden, seen]
    assert await shop.messages("salary", bo) == ["salary list", "salary day"]


async def test_edits_and_removals_reach_the_index(shop):
    channels = shop.ana.channels
    file = await shop.ana.files.upload(b"x", name="Invoice 4711.pdf")
    message = await channels.post("general", "apples", files=[file])
    assert await shop.messages("apples 4711") == ["apples"]
    await channels.edit("general", message.id, long := "filler " * 100 + "Pears" + " filler" * 100)
    assert await shop.messages("apples") == []
    [excerpt] = await shop.messages("pears")
    assert "Pears" in excerpt and len(excerpt) < len(long)
    await channels.remove("general", message.id)
    await channels.remove("general", (await channels.post("general", "pears, not yet indexed")).id)
    assert await shop.messages("pears") == shop.db.all("SELECT * FROM message_words") == []


async def test_erasure_and_retention_reach_the_index(shop, tmp_path):
    say = {"id": "say", "action": "send_message", "text": "for {{ input.who }}"}
    await shop.ana.workflows.publish(json.dumps(ORDER | {"steps": [say]}))
    erased, kept = await shop.order(who="Quixotic"), await shop.order(who="Kept")
    assert (await shop.runs("quixotic"), await shop.messages("quixotic")) == ([erased], ["for Quixotic"])
    for run in (erased, await shop.order(who="Quixotic")):  # The second is erased before it is indexed.
        await shop.ana.audit.erase(run)
    assert await shop.runs("quixotic") == await shop.messages("quixotic") == []
    assert [path for path in tmp_path.rglob("*") if path.is_file() and b"uixotic" in path.read_bytes()] == []
    assert await shop.runs("kept") == [kept]
    await shop.ana.workflows.delete("order")
    assert shop.db.all("SELECT * FROM run_words") == []


async def test_neither_a_secret_nor_vars_are_indexed(shop):
    await shop.ana.secrets.set("key", "swordfish")
    source = ORDER | {"vars": {"region": {"type": "string", "default": "atlantis"}}}
    await shop.ana.workflows.publish(json.dumps(source))
    found = await shop.order(who="Li")
    assert await shop.runs("li") == [found]
    assert shop.db.value("SELECT words FROM run_words").split()[1:] == ["order", "for", "li", "true"]


async def test_runs_are_indexed_in_pages_with_no_search(shop, monkeypatch):
    monkeypatch.setattr(indexer, "PAGE", 4)
    for _ in range(10):
        await shop.order()
    await until(lambda: shop.ana.access.read(lambda: shop.db.value("SELECT count(*) FROM run_words")) >= 7)


async def test_only_a_run_with_a_title_or_an_input_is_marked(shop):
    for name, keys in {"bare": (), "titled": ("title",), "given": ("input",)}.items():
        source = {"title": "Nightly", "input": ORDER["input"]}
        steps = [ORDER["steps"][0] | {"if": "false"}]
        await shop.ana.workflows.publish(
            json.dumps({"name": name, "steps": steps} | {k: source[k] for k in keys})
        )
    _, titled, given = [await shop.order(name) for name in ("bare", "titled", "given")]
    assert shop.db.column("SELECT id FROM runs WHERE is_indexed = 0 ORDER BY number") == [titled, given]
    assert (await shop.runs("nightly"), await shop.runs("nobody")) == ([titled], [given])


async def test_a_run_is_found_whichever_server_started_it_and_whatever_its_number(shop, tmp_path, url):
    async with opened(tmp_path / "data", url) as other:
        made = []
        for each in (shop, other, shop, other, shop):
            made.append(await each.order(who="Li"))
            assert {*await shop.runs("li")} == {*await other.runs("li")} == {*made}


async def test_a_backup_has_the_index(tmp_path):
    async with opened(tmp_path / "data") as shop:
        await shop.ana.workflows.publish(json.dumps(ORDER))
        made = [await shop.order(who="Li")]
        assert await shop.runs("li") == made
        made.insert(0, await shop.order(who="Li"))
        wiring = shop.host.wiring
        copy = tmp_path / "copy" / "threadwork.db"
        await back_up(wiring.folder, shop.db, wiring.blobs, wiring.removal, copy, with_keys=True)
    async with opened(tmp_path / "copy") as restored:
        assert await restored.runs("li") == made
