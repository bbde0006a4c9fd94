"""The address that a sign-in link begins with."""

from typing import Annotated

import typer

from threadwork.cli.common import Common
from threadwork.cli.exits import UsageError

At = Annotated[
    str | None, typer.Option("--at", metavar="URL", help="The server's address, if not `public_url`.")
]


def server_address(common: Common, at: str | None) -> str:
    from threadwork.app.config import load_config

    at = at or common.url or load_config(common.config).server.public_url or "http://127.0.0.1:8420"
    if not at.lower().startswith(("http://", "https://")):
        raise UsageError(f"--at takes a URL that starts with http:// or https://, not '{at}'")
    return at.rstrip("/")
