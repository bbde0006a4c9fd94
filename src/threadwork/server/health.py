"""What a supervisor or a load balancer asks. These need no token, and name nothing in any workspace."""

from typing import Any, Literal

import msgspec
from litestar import Request, get
from litestar.exceptions import ServiceUnavailableException

from threadwork.server.service import service_of


class Health(msgspec.Struct):
    status: Literal["ok"] = "ok"


@get("/healthz", summary="Whether the process answers")
async def healthz() -> Health:
    return Health()


@get("/readyz", summary="Whether the server can write to its store, and is not stopping")
async def readyz(request: Request[Any, Any, Any]) -> Health:
    service = service_of(request)
    if service.draining.is_set():
        raise ServiceUnavailableException("the server is stopping")
    if not await service.write_probe.succeeds():
        raise ServiceUnavailableException("the server cannot write to its store; its log has the cause")
    return Health()


@get("/metrics", summary="Figures for Prometheus", media_type="text/plain; version=0.0.4")
async def metrics(request: Request[Any, Any, Any]) -> str:
    return service_of(request).metrics.text()


handlers = [healthz, readyz, metrics]
