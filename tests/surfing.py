"""A browser without script: it reads pages, and sends their forms as they stand."""

from html.parser import HTMLParser

from threadwork.access.sessions import make_link

PATIENCE_MS = 30_000
_VOID = {"input", "img", "meta", "link", "br", "hr"}


class Element:
    def __init__(self, tag, attributes=()):
        self.tag, self.attributes, self.children = tag, dict(attributes), []

    def all(self, tag=None, **attributes):
        """`class_` matches one of an element's classes."""
        wanted = attributes.pop("class_", None)
        return [
            each
            for each in self._descendants()
            if tag in (None, each.tag)
            and attributes.items() <= each.attributes.items()
            and (wanted is None or wanted in each.attributes.get("class", "").split())
        ]

    def __getitem__(self, element_id):
        (found,) = self.all(id=element_id)
        return found

    def _descendants(self):
        for child in self.children:
            if isinstance(child, Element):
                yield child
                yield from child._descendants()

    @property
    def raw_text(self):
        return "".join(each if isinstance(each, str) else each.raw_text for each in self.children)

    @property
    def text(self):
        return " ".join(self.raw_text.split())

    def values(self):
        """What a form would send, untouched."""
        values = {each.attributes["name"]: each.raw_text.removeprefix("\n") for each in self.all("textarea")}
        for each in self.all("select"):
            options = each.all("option", selected=None) or each.all("option")
            if "multiple" not in each.attributes:
                values[each.attributes["name"]] = options[0].attributes.get("value", "")
        for each in self.all("input"):
            if each.attributes.get("type") != "checkbox" or "checked" in each.attributes:
                values[each.attributes["name"]] = each.attributes.get("value", "")
        return values


class _Parser(HTMLParser):
    def __init__(self):
        super().__init__()
        self.open = [Element("document")]

    def handle_starttag(self, tag, attributes):
        self.open[-1].children.append(element := Element(tag, attributes))
        if tag not in _VOID:
            self.open.append(element)

    def handle_endtag(self, tag):
        assert self.open.pop().tag == tag, f"</{tag}> closes something else"

    def handle_data(self, data):
        self.open[-1].children.append(data)


def parse(html):
    parser = _Parser()
    parser.feed(html)
    return parser.open[0]


class Surfer:
    """Each method returns the page that it ends at, with its `.path`, `.headers` and `.html`."""

    def __init__(self, http):
        self.http, self.page = http, None

    async def sign_in(self, link):
        return await self.request("POST", link[link.index("/app/") :])

    async def open(self, path, status=200):
        self.page = await self.request("GET", path if path.startswith("/") else f"/app/{path}", status)
        return self.page

    async def follow(self, text):
        href = next(each for each in self.page.all("a") if text in each.text).attributes["href"]
        return await self.open(href)

    async def submit(self, form, values=(), status=200, **options):
        """Sends the first form whose id starts so. A refusal leaves the page where it was."""
        found = next(each for each in self.page.all("form") if each.attributes["id"].startswith(form))
        sent = {name: value for name, value in (found.values() | dict(values)).items() if value is not None}
        page = await self.request("POST", found.attributes["action"], status, data=sent, **options)
        if page.all(id="nav"):
            self.page = page
        elif status == 200:  # It showed a secret, and the form's key is spent.
            await self.open(self.page.path)
        return page

    async def request(self, method, path, status=200, **options):
        async with self.http.request(method, path, **options) as response:
            page = parse(html := await response.text())
        assert response.status == status, page.text
        page.path, page.headers, page.html = response.url.path_qs, response.headers, html
        return page


async def link_for(server, name, **details):
    """Adds the member if need be."""
    if name not in [member.name for member in await server.operator.members.all()]:
        await server.operator.members.add(name, **details)
    return server.url + await make_link(server.operator.access, name)


async def started(server, source, input=None, *, until="waiting"):
    """Publishes a workflow and starts it. Returns the run's id, once it has this status."""
    operator = server.operator
    run = await operator.runs.start((await operator.workflows.publish(source)).name, input)
    await operator.access.wait_until(lambda: operator.access.run(run.id).state.status == until, 30)
    run = await operator.runs.get(run.id)
    assert run.status == until, run
    return run.id
