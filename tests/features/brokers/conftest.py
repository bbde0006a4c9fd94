from contextlib import AsyncExitStack

import pytest
from features.brokers import mosquitto
from features.brokers.brokers import ON_REDIS, URLS, opened
from features.brokers.office import Office


@pytest.fixture(scope="session")
def kafka_address():
    """librdkafka's mock cluster speaks Kafka's protocol on a loopback port, while its client lives."""
    from confluent_kafka import Producer

    holder = Producer({"test.mock.num.brokers": 1, "log_level": 0})
    (broker,) = holder.list_topics().brokers.values()
    yield f"{broker.host}:{broker.port}"


@pytest.fixture(scope="session")
def sqs_address():
    from moto.server import ThreadedMotoServer

    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    yield f"http://127.0.0.1:{server.get_host_and_port()[1]}"
    server.stop()


@pytest.fixture(scope="session")
def mqtt_address(tmp_path_factory):
    """Its limits are the defaults."""
    with mosquitto.running(tmp_path_factory.mktemp("mosquitto"), "allow_anonymous true") as url:
        yield url


@pytest.fixture
async def stack(monkeypatch):
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    async with AsyncExitStack() as stack:
        yield stack


@pytest.fixture
def kind():
    return "redis"


@pytest.fixture
def address(kind, request):
    return (URLS | ON_REDIS).get(kind) or request.getfixturevalue(f"{kind}_address")


@pytest.fixture
async def broker(kind, address, stack):
    return await stack.enter_async_context(opened(kind, address))


@pytest.fixture
async def office(broker, tmp_path):
    """It closes before the broker is cleaned up, or it would make its queue again."""
    office = Office(tmp_path)
    yield office
    await office.close()
