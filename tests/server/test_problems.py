import asyncio

import pytest
from yarl import URL


@pytest.mark.parametrize(
    ("method", "path", "status", "code"),
    [("GET", "/nowhere", 404, "not_found"), ("DELETE", "/healthz", 405, "method_not_allowed")],
)
async def test_an_error_of_routing_is_a_problem(server, method, path, status, code):
    response = await server.request(method, path)
    assert response.content_type == "application/problem+json"
    assert (response.status, response.value["status"], response.value["code"]) == (status, status, code)


async def test_a_draining_server_is_healthy_and_not_ready(server):
    assert (await server.request("GET", "/readyz", token=None)).status == 200
    server.service.drain()
    assert (await server.request("GET", "/readyz", token=None)).value["code"] == "unavailable"
    assert (await server.request("GET", "/healthz", token=None)).status == 200


@pytest.mark.parametrize("path", ["/api/v1/channels", "/app/sign-out"])
async def test_a_client_that_hangs_up_within_a_body_is_no_failure_of_the_server(server, caplog, path):
    url = URL(server.url)
    head = f"Host: {url.authority}\r\nOrigin: {server.url}\r\nAuthorization: Bearer {server.token}"
    _, writer = await asyncio.open_connection(url.host, url.port)
    writer.write(f"POST {path} HTTP/1.1\r\n{head}\r\nContent-Length: 9\r\n\r\n{{".encode())
    writer.close()
    counted = []
    while not counted:
        metrics = await (await server.request("GET", "/metrics")).text()
        counted = [line for line in metrics.splitlines() if f'"POST {path}"' in line and "status=" in line]
    assert 'status="422"' in counted[0]
    assert not [each for each in caplog.records if each.levelname == "ERROR"]
