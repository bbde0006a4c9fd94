"""What waits on a member, and their answers, wherever the card stands."""

from litestar import get, post
from litestar.params import FromPath

from threadwork.errors import InvalidError
from threadwork.schemas.views import Failure
from threadwork.server.web.rendering import Html, back, page, query_of
from threadwork.server.web.visitors import Visit
from threadwork.service.web_queries import task_cards

_REPLY_KEY = "web"
"""A member replies to a task once, so a form that is sent twice is a replay."""


@get("/inbox")
async def inbox(request: Visit) -> Html:
    query = query_of(request)
    cards = task_cards.inbox(request.user, query.text("after") or None, query.all("keep"))
    return page(request, "inbox", cards=cards)


@post("/tasks/{task:str}/decision")
async def decide(request: Visit, task: FromPath[str]) -> Html:
    form, terms = request.user.form, task_cards.find(request.user, task).terms
    if form.text("decision") not in ("approve", "reject"):
        raise InvalidError("a decision is approve or reject")
    approved = form.text("decision") == "approve"
    fields = form.typed(terms.fields or {}) if approved else {}
    await request.user.session.tasks.decide(task, approved, comment=form.text("comment"), fields=fields)
    return back(request)


@post("/tasks/{task:str}/reply")
async def reply(request: Visit, task: FromPath[str]) -> Html:
    form, tasks = request.user.form, request.user.session.tasks
    fields = task_cards.find(request.user, task).terms.fields
    if form.text("decline"):
        await tasks.reply(task, _REPLY_KEY, failure=Failure("declined", form.text("reason")))
    else:
        output = form.typed(fields) if fields else form.words_or_object("output")
        await tasks.reply(task, _REPLY_KEY, output=output)
    return back(request)


handlers = [inbox, decide, reply]
