"""Builds the application from an open data directory."""

from collections.abc import Coroutine
from typing import Any, cast

from litestar import Litestar
from litestar.datastructures import State
from litestar.types import ASGIApp, Receive, Scope, Send

from threadwork.server import asyncapi, bridges, callbacks, health, hooks, paths, webhook_keys
from threadwork.server.api import files
from threadwork.server.api import routes as api
from threadwork.server.mcp import routes as mcp
from threadwork.server.openapi import openapi_config
from threadwork.server.prefix import taking_prefix
from threadwork.server.problems import answer_with_problem
from threadwork.server.relay import routes as relay
from threadwork.server.service import Service
from threadwork.server.streams import routes as streams
from threadwork.server.web import routes as web

_ROUTE_MODULES = [
    health,
    api,
    files,
    asyncapi,
    callbacks,
    hooks,
    webhook_keys,
    bridges,
    mcp,
    streams,
    relay,
    web,
]
"""Each exports `handlers`, with whole paths. A handler brings its own guard (`authentication.bearer` for a
token), and its own `request_max_body_size` if the configured one does not suit it."""


def build_app(service: Service) -> ASGIApp:
    app = Litestar(
        [handler for module in _ROUTE_MODULES for handler in module.handlers],
        state=State({"service": service}),
        exception_handlers={Exception: answer_with_problem},
        request_max_body_size=service.settings.max_body_bytes,
        openapi_config=openapi_config(),
        logging_config=None,
        middleware=[paths.decoding_parameters],
    )
    answering = taking_prefix(service.metrics.measured(paths.keeping_segments(app)))
    return _yielding(service, answering) if service.storage.db.spans_machines else answering


def _yielding(service: Service, app: ASGIApp) -> ASGIApp:
    async def answer(scope: Scope, receive: Receive, send: Send) -> None:
        await service.storage.commits.yielding(cast("Coroutine[Any, Any, None]", app(scope, receive, send)))

    return answer
