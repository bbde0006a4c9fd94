"""A workflow's bindings, hooks and owner, and deleting it or its old runs."""

from contextlib import suppress

from litestar import get, post
from litestar.params import FromPath

from threadwork.errors import InvalidError, NotFoundError
from threadwork.schemas.workflow_views import HookView, WorkflowView
from threadwork.server.web.format import counted, url
from threadwork.server.web.forms import FieldError
from threadwork.server.web.rendering import Html, back, page, report, see
from threadwork.server.web.visitors import Visit
from threadwork.service.web_queries import offers
from threadwork.workspace.names import name_key

_HOUR_MS = 3_600_000


async def hooks_of(request: Visit, workflow: WorkflowView) -> list[HookView]:
    """For one who manages it. The default binding has its hook from the time it is published."""
    found = []
    for binding in dict.fromkeys(["", *(each.name for each in workflow.bindings)]):
        with suppress(NotFoundError):
            found.append(await request.user.session.hooks.get(workflow.name, binding=binding))
    return found


@get("/workflows/{name:str}/settings")
async def settings(request: Visit, name: FromPath[str]) -> Html:
    visitor = request.user
    return page(
        request,
        "workflow_settings",
        workflow=await visitor.session.workflows.get(name),
        heirs=offers.possible_owners(visitor, visitor.service.transfers, name),
        channels=offers.shared_channels(visitor),
    )


@post("/workflows/{name:str}/settings")
async def change(request: Visit, name: FromPath[str]) -> Html:
    form, workflows = request.user.form, request.user.session.workflows
    binding = form.text("binding").strip()
    match act := form.text("act"):
        case "bind" | "add":
            if act == "add" and name_key(binding) in [
                each.name for each in (await workflows.get(name)).bindings
            ]:
                raise FieldError("binding", "there is a binding of that name; change it, or choose another")
            overrides = form.json("vars")
            await workflows.activate(
                name,
                form.number("version"),
                binding=binding,
                channel=form.text("channel") or None,
                vars={} if overrides is None else overrides,
            )
        case "deactivate":
            await workflows.deactivate(name, binding=binding)
        case "transfer":
            await workflows.transfer(name, form.text("to"))
            return see(url("workflows"))
        case "prune":
            if (days := form.number("days")) is None:
                raise FieldError("days", "say how many days of runs to keep")
            pruned = await workflows.prune(days * 24 * _HOUR_MS, workflow=name)
            held = f" {pruned.held:,} more are still needed." if pruned.held else ""
            return report(request, "Old runs", [f"Removed {counted(pruned.runs, 'run')}.{held}"])
        case "delete":
            await workflows.delete(name)
            return see(url("workflows"))
        case _:
            raise InvalidError("the act is add, bind, deactivate, transfer, prune or delete")
    return back(request)


@post("/workflows/{name:str}/hook")
async def rotate(request: Visit, name: FromPath[str]) -> Html:
    form = request.user.form
    hours = form.number("hours")
    await request.user.session.hooks.rotate(
        name,
        binding=form.text("binding"),
        secret=form.text("secret") or None,
        overlap_ms=None if hours is None else hours * _HOUR_MS,
    )
    return back(request)


handlers = [settings, change, rotate]
