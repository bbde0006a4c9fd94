"""Where a service answers a skill's call later. The token in the path is its only credential."""

from litestar import Request, post
from litestar.datastructures import State
from litestar.params import FromPath

from threadwork.schemas.json_values import to_json
from threadwork.schemas.tasks import Answered
from threadwork.server.bodies import read_json
from threadwork.server.service import service_of
from threadwork.skills.base import Report


@post("/callbacks/{token:str}", status_code=200, include_in_schema=False)
async def report_on_call(request: Request[None, None, State], token: FromPath[str]) -> Answered:
    service = service_of(request)
    with service.storage.runs.reading():
        service.callbacks.require(token)
    report: Report = await read_json(request, Report)
    to_json(report.output, "output")  # Refused now, while the service can still fix it.
    return Answered(await service.storage.commits.submit(lambda: service.callbacks.receive(token, report)))


handlers = [report_on_call]
