"""Gathers the API under its prefix and its guards: each module of this package that has `handlers`."""

from collections.abc import Iterator
from importlib import import_module
from pkgutil import iter_modules

from litestar import Router
from litestar.handlers import HTTPRouteHandler

from threadwork.server import api
from threadwork.server.api.requests import ApiRequest, conditional, idempotent, known_parameters
from threadwork.server.authentication import bearer


def _found() -> Iterator[HTTPRouteHandler]:
    for module in iter_modules(api.__path__):
        for handler in getattr(import_module(f"{api.__name__}.{module.name}"), "handlers", ()):
            handler.tags = [module.name]
            yield handler


# One router for all: Litestar cannot share a path between two.
handlers = [
    Router(
        "/api/v1",
        route_handlers=[*_found()],
        guards=[bearer, known_parameters, conditional, idempotent],
        request_class=ApiRequest,
    )
]
