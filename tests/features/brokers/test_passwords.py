"""Brokers that ask for a password. Redis and NATS are started for the test, on ports of their own."""

import os
import shutil
import socket
import subprocess
from urllib.parse import quote, urlsplit

import pytest
from features.brokers.brokers import orders
from features.brokers.office import LISTENER, SENDER, Office
from processes import wait_for

PASSWORD = "p@ss/w0rd#1"
COMMANDS = {
    "redis": ["redis-server", "--bind", "127.0.0.1", "--save", "", "--requirepass", PASSWORD, "--port"],
    "nats": [
        "nats-server",
        "-a",
        "127.0.0.1",
        "-js",
        "-sd",
        ".",
        "--user",
        "default",
        "--pass",
        PASSWORD,
        "-p",
    ],
}
LOGIN = {"username": "default", "password": "{{ secrets.broker }}"}


def answers(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def start(command, folder, stack):
    """Returns its port."""
    name, *arguments = command
    if not (program := shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin")):
        pytest.skip(f"{name} is not installed")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    stack.callback(
        stack.enter_context(subprocess.Popen([program, *arguments, str(port)], cwd=folder, **quiet)).kill
    )
    wait_for(lambda: answers(port))
    return port


@pytest.mark.parametrize("kind", COMMANDS)
async def test_a_wrong_password_shows_and_the_right_one_is_taken_up(kind, tmp_path, stack):
    port = start(COMMANDS[kind], tmp_path, stack)
    office = Office(tmp_path)
    stack.push_async_callback(office.close)
    table = {"kind": kind, "url": f"{kind}://127.0.0.1:{port}", "stream": "orders", **LOGIN}
    await office.open(orders=table | ({"subject": "orders"} if kind == "nats" else {}))
    await office.ana.secrets.set("broker", "not-the-one")
    await office.publish(LISTENER)
    cause = (await office.until_state("broken")).cause
    assert {"redis": "invalid username-password", "nats": "Authorization Violation"}[kind] in cause

    await office.ana.secrets.set("broker", PASSWORD)
    await office.publish(SENDER)
    await office.send(1)
    await office.until_runs(1)


@pytest.mark.parametrize("kind", ["rabbitmq"])
async def test_the_keys_of_a_login_come_before_those_in_a_rabbitmq_url(office, broker):
    parts = urlsplit(broker.address)
    url = broker.address.replace(parts.netloc.rpartition("@")[0], "nobody:nothing")
    await office.open(orders=broker.table | LOGIN | {"url": url, "username": parts.username})
    await office.ana.secrets.set("broker", parts.password)
    await broker.send(orders([1]))
    await office.publish(LISTENER)
    await office.until_runs(1)


async def test_a_password_in_a_urls_query_is_in_no_error(tmp_path, stack):
    """A Redis that does not know a command quotes its arguments."""
    command = ["redis-server", "--bind", "127.0.0.1", "--save", "", "--rename-command", "AUTH", "", "--port"]
    url = f"redis://127.0.0.1:{start(command, tmp_path, stack)}?password={quote(PASSWORD)}"
    office = Office(tmp_path)
    stack.push_async_callback(office.close)
    await office.open(orders={"kind": "redis_pubsub", "url": url, "channel": "orders"})
    await office.publish(LISTENER)
    cause = (await office.until_state("broken")).cause
    assert "[secret]" in cause and PASSWORD not in cause
