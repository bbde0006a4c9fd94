"""A Mosquitto of the test's own, which takes its sessions with it."""

import getpass
import os
import shutil
import socket
import subprocess
from contextlib import contextmanager

import pytest
from processes import wait_for


def _answers(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def running(folder, *settings, port=0):
    if not (program := shutil.which("mosquitto", path=f"{os.environ['PATH']}:/usr/sbin")):
        pytest.skip("mosquitto is not installed; .ci/services installs it")
    with socket.create_server(("127.0.0.1", port)) as free:
        port = free.getsockname()[1]
    lines = [f"listener {port} 127.0.0.1", f"user {getpass.getuser()}", "log_dest none", *settings]
    (folder / "mosquitto.conf").write_text("\n".join(lines) + "\n")
    with subprocess.Popen([program, "-c", "mosquitto.conf"], cwd=folder) as process:
        try:
            wait_for(lambda: _answers(port))
            yield f"mqtt://127.0.0.1:{port}"
        finally:
            process.kill()
