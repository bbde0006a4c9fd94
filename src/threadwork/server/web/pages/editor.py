"""Writing a workflow, with its diagnostics and its graph."""

from litestar import get, post

from threadwork.compiler.compilation import Compilation
from threadwork.compiler.diagnostics import CheckError
from threadwork.errors import StaleError
from threadwork.server.web import diagrams
from threadwork.server.web.format import url
from threadwork.server.web.forms import REVISION
from threadwork.server.web.rendering import Html, page, query_of, see
from threadwork.server.web.visitors import Visit, Visitor
from threadwork.service.web_queries.drafts import can_manage
from threadwork.workspace.names import name_key

_FIRST_DRAFT = """\
name: ship-it
trigger:
  on: message_posted
  filter: trigger.text.startsWith("ship")
steps:
  - id: gate
    action: request_approval
    from: admin
    message: "May we {{ trigger.text }}?"
  - id: announce
    action: send_message
    text: "Approved by {{ steps.gate.output.by | join(', ') }}."
"""


@get("/editor")
async def open_editor(request: Visit) -> Html:
    query = query_of(request)
    if not (name := query.text("workflow")):
        return await _editor(request, "", _FIRST_DRAFT, "")
    revision = (await request.user.session.workflows.get(name)).revision
    text = await request.user.session.workflows.source(name, query.number("version"))
    return await _editor(request, text.name, text.source, revision)


@post("/editor")
async def check_or_publish(request: Visit) -> Html:
    visitor, form = request.user, request.user.form
    name, source, act = form.text("workflow"), form.text("source"), form.text("act")
    revision = form.text(REVISION)
    if act not in ("publish", "activate"):
        return await _editor(request, name, source, revision)
    plan = (await _compile(visitor, source, name)).plan
    is_new = plan is not None and name_key(plan.name) != name_key(name)
    if plan and is_new:
        visitor.precondition = visitor.service.preconditions.absent("workflow", plan.name)
    try:
        published = await visitor.session.workflows.publish(
            source, path=_path(name), activate=act == "activate", skills=visitor.service.skills()
        )
    except CheckError:
        return await _editor(request, name, source, revision, 422, "the workflow has errors.")
    except StaleError as error:
        if is_new:
            return await _editor(request, name, source, revision, 409, f"{error}.")
        workflow = await visitor.session.workflows.get(name)
        latest = next(
            (f"{each.version}, by {each.published_by}" for each in workflow.versions), "closed to you"
        )
        refusal = (
            f"'{workflow.name}' has changed since you opened it. Its latest version is {latest}."
            " If you publish again, your text takes the place of that."
        )
        return await _editor(request, name, source, workflow.revision, 412, refusal)
    if not published.new and not can_manage(visitor, published.name):
        refusal = f"only the owner of '{published.name}' or an admin may change its text."
        return await _editor(request, name, source, revision, 403, refusal)
    return see(url("workflows", published.name, reworded=None if published.new else published.version))


async def _editor(
    request: Visit, name: str, source: str, revision: str, status: int = 200, refusal: str = ""
) -> Html:
    compiled = await _compile(request.user, source, name)
    return page(
        request,
        "editor",
        status=status,
        refusal=refusal,
        revision=revision,
        name=name,
        source=source,
        diagnostics=compiled.diagnostics,
        picture=compiled.plan and diagrams.of_plan(compiled.plan),
    )


async def _compile(visitor: Visitor, source: str, name: str) -> Compilation:
    """As `publish` would. Nothing is stored."""
    service = visitor.service
    return (await service.publisher.compile(visitor, source, _path(name), service.skills(), ()))[0]


def _path(name: str) -> str:
    """A text with no `name` is named after its file."""
    return f"{name or 'workflow'}.yaml"


handlers = [open_editor, check_or_publish]
