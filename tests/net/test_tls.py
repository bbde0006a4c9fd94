"""Calls over HTTPS. The trusted authorities are read once in a process, so each call has its own."""

import asyncio
import json
import os
import ssl
import sys

import pytest
from aiohttp import web


@pytest.mark.parametrize(
    ("host", "trusted", "outcome"),
    [("127.0.0.1", True, "succeeded"), ("127.0.0.1", False, "self-signed"), ("localhost", True, "mismatch")],
)
async def test_a_call_leaves_only_for_a_trusted_certificate(
    receiver, certificate, tmp_path, host, trusted, outcome
):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate)
    runner = web.ServerRunner(web.Server(receiver.handle, access_log=None), shutdown_timeout=0.01)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0, ssl_context=context).start()
    port = runner.addresses[0][1]
    call = {"id": "call", "action": "call_webhook", "url": f"https://{host}:{port}/", "retries": 1}
    (tmp_path / "flow.json").write_text(json.dumps({"steps": [call]}))
    (tmp_path / "threadwork.toml").write_text(f'[egress]\nallow = ["127.0.0.1:{port}"]\n')
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-m", "threadwork.cli", "run", "flow.json", "--json", "--data", "data"),
        cwd=tmp_path,
        env=os.environ | ({"SSL_CERT_FILE": str(certificate)} if trusted else {}),
        stdout=asyncio.subprocess.PIPE,
    )
    printed = (await process.communicate())[0].decode()
    await runner.cleanup()
    assert outcome in printed
    assert len(receiver.requests) == (outcome == "succeeded")
