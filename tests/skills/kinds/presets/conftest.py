"""The real programs, for `make test-presets`. The files' names keep them out of `make test`."""

import os
import socket
import subprocess
import time
from contextlib import ExitStack
from urllib.request import urlopen

import psutil
import pytest


class Program:
    """It has a new folder for its home, and none of our variables but PATH."""

    def __init__(self, home, stack):
        self.home, self._stack = home, stack
        self.port = self.free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.env = {"PATH": os.environ["PATH"], "HOME": str(home)}

    @staticmethod
    def free_port():
        with socket.create_server(("127.0.0.1", 0)) as probe:
            return probe.getsockname()[1]

    def run(self, *command):
        subprocess.run(command, cwd=self.home, env=self.env, check=True)

    def serve(self, *command, ready_at):
        log = self.home / "output.log"
        with log.open("w") as output:
            server = psutil.Popen(command, cwd=self.home, env=self.env, stdout=output, stderr=output)

        @self._stack.callback
        def stop():
            if server.poll() is None:
                for each in (*server.children(recursive=True), server):
                    each.kill()
                server.wait()

        def is_ready():
            assert server.poll() is None, log.read_text()
            try:
                return urlopen(self.url + ready_at).close() is None
            except OSError:
                return False

        while not is_ready():  # Until the test's timeout.
            time.sleep(0.5)


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    with ExitStack() as stack:
        yield Program(tmp_path_factory.mktemp("home"), stack)
