"""A server whose owner is ana. dave is an admin, and bo and cy have used their accounts."""

from types import SimpleNamespace

import pytest
from serving import server, start_server  # noqa: F401


@pytest.fixture
async def team(server):  # noqa: F811
    """A client for each."""
    clients = {"ana": server.client()}
    for name, role in (("dave", "admin"), ("bo", "member"), ("cy", "member")):
        clients[name] = server.client((await clients["ana"].members.invite(name, role=role)).token)
        await clients[name].members.me()
    return SimpleNamespace(**clients)
