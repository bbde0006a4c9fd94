"""A server behind nginx, which ends TLS and otherwise has its default settings."""

import asyncio
import os
import shutil
import socket
from pathlib import Path

import pytest
from serving import UNLIMITED
from waiting import until

UNPACKED = Path(__file__).parents[1] / "build/nginx/usr/sbin"
NGINX = """\
daemon off;
master_process off;
pid nginx.pid;
events {{}}
http {{
  access_log off;
  client_body_temp_path body; proxy_temp_path proxy;
  fastcgi_temp_path fastcgi; scgi_temp_path scgi; uwsgi_temp_path uwsgi;
  server {{
    listen 127.0.0.1:{port} ssl;
    ssl_certificate {certificate};
    ssl_certificate_key {certificate};
    location / {{ proxy_pass {upstream}; }}
  }}
}}
"""


@pytest.fixture
async def proxied(start_server, certificate, tmp_path):
    """The server and its public address. nginx passes on neither the host nor the scheme."""
    nginx = shutil.which("nginx", path=os.pathsep.join([os.environ["PATH"], "/usr/sbin", str(UNPACKED)]))
    if nginx is None:
        pytest.skip("there is no nginx on the PATH")
    with socket.create_server(("127.0.0.1", 0)) as unused:
        port = unused.getsockname()[1]
        server = await start_server(public_url=f"https://127.0.0.1:{port}", **UNLIMITED)
    settings = tmp_path / "nginx.conf"
    settings.write_text(NGINX.format(port=port, certificate=certificate, upstream=server.url))
    process = await asyncio.create_subprocess_exec(nginx, "-e", "stderr", "-p", tmp_path, "-c", settings)
    try:
        await until((tmp_path / "nginx.pid").exists)  # It is written once nginx listens.
        yield server, f"https://127.0.0.1:{port}"
    finally:
        process.kill()
        await process.wait()
