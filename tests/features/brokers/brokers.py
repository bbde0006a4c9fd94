"""The far side of each broker, as another program uses it. Each makes names of its own, and removes them."""

import asyncio
import dataclasses
import json
import os
import shutil
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path
from urllib.parse import urlsplit
from uuid import uuid4

import pytest

URLS = {
    "redis": os.environ.get("TEST_REDIS_URL") or "redis://127.0.0.1:6379",
    "rabbitmq": os.environ.get("TEST_RABBITMQ_URL") or "amqp://guest:guest@127.0.0.1:5672",
    "nats": os.environ.get("TEST_NATS_URL") or "nats://127.0.0.1:4222",
}
AWS_KEYS = {"access_key_id": "test-key-id", "secret_access_key": "test-secret-key"}


class Broker:
    """`send` takes bodies by their ids, and `left` counts what has not been acknowledged."""

    def __init__(self, address, stack):
        self.address, self.stack, self.name = address, stack, f"threadwork-test-{uuid4().hex}"


class Redis(Broker):
    async def open(self):
        from redis.asyncio import Redis

        self.client = await self.stack.enter_async_context(Redis.from_url(self.address, protocol=2))
        self.stack.push_async_callback(self.client.delete, self.name)
        return {"url": self.address, "stream": self.name, "redeliver_seconds": 1}

    async def send(self, bodies, headers=()):
        for body in bodies.values():
            await self.client.xadd(self.name, {"data": body, **dict(headers)})

    async def left(self):
        groups = await self.client.xinfo_groups(self.name)
        last = groups[0]["last-delivered-id"] if groups else b"0-0"
        return len(await self.client.xrange(self.name, b"(" + last)) + sum(each["pending"] for each in groups)

    async def remove(self):
        await self.client.delete(self.name)


class RabbitMQ(Broker):
    async def open(self):
        import aio_pika

        self.connection = await self.stack.enter_async_context(await aio_pika.connect(self.address))
        self.channel = await self.connection.channel()
        self.stack.push_async_callback(self.remove)
        return {"url": self.address, "queue": self.name}

    async def send(self, bodies, headers=()):
        from aio_pika import Message

        await self.channel.declare_queue(self.name, durable=True)
        messages = (Message(body, message_id=key, headers=dict(headers)) for key, body in bodies.items())
        await asyncio.gather(*(self.channel.default_exchange.publish(each, self.name) for each in messages))

    async def send_frames(self, body, change=bytes, **properties):
        """With no id, which aiormq's own publish would add. `change` rewrites the encoded frames."""
        from aiormq import spec
        from aiormq.abc import ChannelFrame
        from pamqp.body import ContentBody
        from pamqp.header import ContentHeader

        await self.channel.declare_queue(self.name, durable=True)
        async with await self.connection.channel(publisher_confirms=False) as outer:
            channel = await outer.get_underlay_channel()
            header = ContentHeader(body_size=len(body), properties=spec.Basic.Properties(**properties))
            frames = [spec.Basic.Publish(routing_key=self.name), header, ContentBody(body)]
            frame = ChannelFrame.marshall(frames=frames, channel_number=channel.number)
            await channel.write_queue.put(dataclasses.replace(frame, payload=change(frame.payload)))
            await channel.queue_declare(self.name, passive=True)

    async def left(self):
        """AMQP does not count what a consumer holds, so this is the whole only once that has gone."""
        return (await self.channel.declare_queue(self.name, passive=True)).declaration_result.message_count

    async def remove(self):
        await self.channel.queue_delete(self.name)


class Nats(Broker):
    async def open(self):
        import nats

        self.client = await self.stack.enter_async_context(await nats.connect(self.address))
        self.streams = self.client.jetstream()
        await self.streams.add_stream(name=self.name, subjects=[self.name], duplicate_window=0.1)
        self.stack.push_async_callback(self.remove)
        return {"url": self.address, "stream": self.name, "subject": self.name, "redeliver_seconds": 1}

    async def add_consumer(self, **config):
        """By the API itself, since nats-py does not know every key."""
        config = {"durable_name": "threadwork-orders", "ack_policy": "explicit", **config}
        answer = await self.client.request(
            f"$JS.API.CONSUMER.DURABLE.CREATE.{self.name}.threadwork-orders",
            json.dumps({"stream_name": self.name, "config": config}).encode(),
            timeout=30,
        )
        assert "error" not in json.loads(answer.data)

    async def send(self, bodies, headers=(), *, with_ids=False):
        for key, body in bodies.items():
            named = dict(headers) | ({"Nats-Msg-Id": key} if with_ids else {})
            # NATS drops a duplicate itself, until its window has passed.
            while (await self.streams.publish(self.name, body, headers=named or None)).duplicate:
                await asyncio.sleep(0.01)

    async def left(self):
        for consumer in await self.streams.consumers_info(self.name):
            return consumer.num_pending + consumer.num_ack_pending
        return (await self.streams.stream_info(self.name)).state.messages

    async def remove(self):
        await self.streams.delete_stream(self.name)


class Kafka(Broker):
    async def open(self):
        from confluent_kafka import Consumer, Producer

        self.producer = Producer({"bootstrap.servers": self.address, "compression.type": "lz4"})
        self.watcher = Consumer({"bootstrap.servers": self.address, "group.id": self.name})
        self.stack.callback(self.watcher.close)
        self.partitions = self.producer.list_topics(self.name).topics[self.name].partitions
        return {"servers": [self.address], "topic": self.name, "group": self.name, "redeliver_seconds": 6}

    async def send(self, bodies, headers=()):
        for key, body in bodies.items():
            self.producer.produce(self.name, body, key, headers=dict(headers))
        self.producer.flush()

    async def left(self):
        from confluent_kafka import TopicPartition

        places = self.watcher.committed([TopicPartition(self.name, each) for each in self.partitions])
        return sum(self.watcher.get_watermark_offsets(each)[1] - max(each.offset, 0) for each in places)


class Sqs(Broker):
    async def open(self):
        self.client = await self.aws("sqs")
        self.url = (await self.client.create_queue(QueueName=self.name))["QueueUrl"]
        self.stack.push_async_callback(self.client.delete_queue, QueueUrl=self.url)
        return {"url": self.url, "region": "us-east-1", "redeliver_seconds": 1, **AWS_KEYS}

    async def aws(self, service):
        from aiobotocore.session import get_session

        keys = {f"aws_{name}": value for name, value in AWS_KEYS.items()}
        client = get_session().create_client(service, "us-east-1", endpoint_url=self.address, **keys)
        return await self.stack.enter_async_context(client)

    async def send(self, bodies, headers=()):
        named = {name: {"DataType": "String", "StringValue": value} for name, value in dict(headers).items()}
        for body in bodies.values():
            await self.client.send_message(
                QueueUrl=self.url, MessageBody=body.decode(), MessageAttributes=named
            )

    async def attributes(self):
        return (await self.client.get_queue_attributes(QueueUrl=self.url, AttributeNames=["All"]))[
            "Attributes"
        ]

    async def left(self):
        counts = await self.attributes()
        return int(counts["ApproximateNumberOfMessages"]) + int(
            counts["ApproximateNumberOfMessagesNotVisible"]
        )


class BullMQ(Broker):
    """The Node library, in a process of its own."""

    async def open(self):
        from redis.asyncio import Redis

        modules = Path(__file__).parents[3] / "build/bullmq/node_modules"
        if not modules.exists() or not shutil.which("node"):
            pytest.skip("BullMQ's Node library is not installed; .ci/bullmq installs it")
        self.client = await self.stack.enter_async_context(Redis.from_url(self.address, protocol=2))
        self.node = await asyncio.create_subprocess_exec(
            *("node", Path(__file__).with_name("bullmq.cjs"), self.address, self.name),
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            env=os.environ | {"NODE_PATH": str(modules)},
            limit=1 << 24,
        )
        self.stack.push_async_callback(self.close)
        return {"url": self.address, "queue": self.name, "redeliver_seconds": 1}

    async def call(self, method, *values):
        self.node.stdin.write(json.dumps([method, *values]).encode() + b"\n")
        return json.loads(await self.node.stdout.readline())

    async def send(self, bodies):
        await self.call("addBulk", [{"name": key, "data": json.loads(body)} for key, body in bodies.items()])

    async def left(self):
        return await self.call("getJobCountByTypes", "waiting", "active", "prioritized", "delayed", "failed")

    async def close(self):
        self.node.kill()
        await self.node.communicate()
        if keys := await self.client.keys(f"bull:{self.name}*"):
            await self.client.delete(*keys)


class PubSub(Broker):
    async def open(self):
        from redis.asyncio import Redis

        self.client = await self.stack.enter_async_context(Redis.from_url(self.address, protocol=2))
        return {"url": self.address, "channel": self.name}

    async def send(self, bodies):
        for body in bodies.values():
            await self.client.publish(self.name, body)


class Mqtt(Broker):
    async def open(self):
        from paho.mqtt import client as paho

        self.client = paho.Client(paho.CallbackAPIVersion.VERSION2, protocol=paho.MQTTv5)
        self.client.connect("127.0.0.1", urlsplit(self.address).port)
        self.client.loop_start()
        self.stack.callback(self.client.loop_stop)
        self.stack.callback(self.client.disconnect)
        return {"url": self.address, "topic": self.name}

    async def send(self, bodies, headers=(), *, with_ids=False, level="", qos=1, retain=False):
        from paho.mqtt.packettypes import PacketTypes
        from paho.mqtt.properties import Properties

        for key, body in bodies.items():
            properties = Properties(PacketTypes.PUBLISH)
            for pair in (dict(headers) | ({"threadwork-id": key} if with_ids else {})).items():
                properties.UserProperty = pair
            sent = self.client.publish(self.name + level, body, qos, retain, properties)
        await asyncio.to_thread(sent.wait_for_publish)


KINDS = {"redis": Redis, "rabbitmq": RabbitMQ, "nats": Nats, "kafka": Kafka, "sqs": Sqs}
"""Those that keep any bytes, with headers, from before their first reader."""
OTHERS = {"bullmq": BullMQ, "redis_pubsub": PubSub, "mqtt": Mqtt}
ON_REDIS = dict.fromkeys(("bullmq", "redis_pubsub"), URLS["redis"])


@asynccontextmanager
async def opened(kind, address):
    """The broker has `.table`, which is its `[queues.NAME]`."""
    if kind in URLS | ON_REDIS:
        parts = urlsplit(address)
        try:
            (await asyncio.open_connection(parts.hostname, parts.port))[1].close()
        except OSError:
            pytest.skip(f"{kind} does not answer on port {parts.port}; .ci/services starts it")
    async with AsyncExitStack() as stack:
        broker = (KINDS | OTHERS)[kind](address, stack)
        broker.table = {"kind": kind, **await broker.open()}
        yield broker


def orders(numbers):
    return {f"order-{number}": json.dumps({"number": number}).encode() for number in numbers}


class Proxy:
    """Stands between the engine and a broker, on a loopback port, and can be cut."""

    def __init__(self, url):
        self._url, self._target, self._writers, self.is_cut = url, urlsplit(url), [], False
        self.seen = bytearray()

    async def __aenter__(self):
        self._server = await asyncio.start_server(self._serve, "127.0.0.1")
        ours = f"127.0.0.1:{self._server.sockets[0].getsockname()[1]}"
        self.url = self._url.replace(self._target.netloc.rpartition("@")[2], ours)
        return self

    async def __aexit__(self, *_):
        self._server.close()
        self.cut()

    def cut(self):
        self.is_cut = True
        while self._writers:
            self._writers.pop().transport.abort()

    async def _serve(self, reader, writer):
        if self.is_cut:
            writer.transport.abort()
            return
        far_reader, far_writer = await asyncio.open_connection(self._target.hostname, self._target.port)
        self._writers += [writer, far_writer]
        copies = self._copy(reader, far_writer), self._copy(far_reader, writer)
        await asyncio.gather(*copies, return_exceptions=True)

    async def _copy(self, reader, writer):
        try:
            while chunk := await reader.read(65536):
                self.seen += chunk
                writer.write(chunk)
        finally:
            writer.close()
