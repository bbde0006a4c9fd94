"""A RabbitMQ 4 of the tests' own, on loopback ports. `.ci/rabbitmq` installs it."""

import os
import signal
import socket
import subprocess
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

PREFIX = Path(__file__).parents[3] / "build/rabbitmq"


@contextmanager
def running(folder):
    """Yields its URL."""
    if not (PREFIX / "bin/rabbitmq-server").exists():
        pytest.skip("RabbitMQ 4 is not in build/rabbitmq; .ci/rabbitmq installs it")
    with ExitStack() as held:
        listeners = [held.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(3)]
        amqp, distribution, mapper = (each.getsockname()[1] for each in listeners)
    (folder / "rabbitmq.conf").write_text(
        f"listeners.tcp.1 = 127.0.0.1:{amqp}\ndistribution.listener.interface = 127.0.0.1\n"
    )
    environment = {
        "PATH": f"{PREFIX / 'bin'}:{os.environ['PATH']}",
        "HOME": folder,
        "LANG": "C.UTF-8",
        "ERL_EPMD_PORT": str(mapper),
        "RABBITMQ_DIST_PORT": str(distribution),
        "RABBITMQ_NODENAME": f"test{amqp}@localhost",
        "RABBITMQ_CONFIG_FILE": folder / "rabbitmq.conf",
        "RABBITMQ_CONF_ENV_FILE": folder / "none",
        "RABBITMQ_ENABLED_PLUGINS_FILE": folder / "plugins",
        "RABBITMQ_MNESIA_BASE": folder / "data",
        "RABBITMQ_LOG_BASE": folder,
        "RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS": "+S 1:1",
    }
    with ExitStack() as stack:
        output = stack.enter_context((folder / "output").open("w"))
        # The port mapper first, or the server starts one that outlives it.
        for (program, *arguments), port in (
            (["epmd", "-address", "127.0.0.1"], mapper),
            (["rabbitmq-server"], amqp),
        ):
            process = subprocess.Popen(
                [PREFIX / "bin" / program, *arguments],
                env=environment,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
            stack.callback(process.wait)
            stack.callback(os.killpg, process.pid, signal.SIGKILL)
            while not _answers(port):
                assert process.poll() is None, (folder / "output").read_text()
                time.sleep(0.1)
        yield f"amqp://guest:guest@127.0.0.1:{amqp}"


def _answers(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
