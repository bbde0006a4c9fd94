"""The `publish` action."""

import json

import pytest
from features.brokers.brokers import AWS_KEYS, Proxy
from features.brokers.office import LISTENER, SENDER, toml
from processes import Project
from waiting import until

from threadwork.errors import ForbiddenError


async def test_a_redis_entry_holds_the_data_and_the_id_that_the_step_gives(office, broker):
    await office.open(orders=broker.table)
    await office.publish(SENDER)
    step = await office.send(7)
    ((_, fields),) = await broker.client.xrange(broker.name)
    assert fields == {b"data": b'{"number":7}', b"threadwork-id": step.output["id"].encode()}


@pytest.mark.parametrize("kind", ["rabbitmq"])
async def test_a_rabbitmq_message_is_persistent_and_a_queue_of_another_type_is_left_so(office, broker):
    queue = await broker.channel.declare_queue(broker.name, durable=True, arguments={"x-max-priority": 3})
    await office.open(orders=broker.table)
    await office.publish(SENDER)
    step = await office.send(7)
    message = await queue.get(no_ack=True)
    assert (message.message_id, message.delivery_mode) == (step.output["id"], 2)
    assert (message.content_type, message.body) == ("application/json", b'{"number":7}')


@pytest.mark.parametrize("kind", ["sqs"])
@pytest.mark.parametrize("raw", ["true", "false"])
async def test_what_is_published_to_sns_arrives_through_sqs(office, broker, stack, raw):
    sns = await broker.aws("sns")
    topic = (await sns.create_topic(Name=broker.name))["TopicArn"]
    stack.push_async_callback(sns.delete_topic, TopicArn=topic)
    queue = (await broker.attributes())["QueueArn"]
    await sns.subscribe(
        TopicArn=topic, Protocol="sqs", Endpoint=queue, Attributes={"RawMessageDelivery": raw}
    )
    news = {"kind": "sns", "topic": topic, "region": "us-east-1", "endpoint": broker.address, **AWS_KEYS}
    await office.open(orders=broker.table, news=news)
    await office.publish(SENDER)
    step = await office.send(7, to="news")

    await office.publish(LISTENER, title="{{ trigger.number }} {{ trigger.headers['threadwork-id'] }}")
    await office.until_state("reading")
    assert [run.title for run in (await office.ana.runs.find(workflow="listener")).items] == [
        f"7 {step.output['id']}"
    ]
    await office.publish(LISTENER, trigger={"on": "queue", "queue": "news"})
    assert "cannot be read" in (await office.until_state("broken")).cause


async def test_an_unknown_queue_and_too_much_data_fail_at_once(office, broker):
    await office.open(orders=broker.table | {"max_message_bytes": len('{"number":9}')})
    await office.publish(SENDER)
    assert (await office.send(9)).status == "succeeded"
    for step, cause in (await office.send(10), "13 bytes"), (await office.send(1, to="order"), "'orders'"):
        assert (step.status, step.attempts) == ("failed", 1) and cause in str(step)
    assert await broker.client.xlen(broker.name) == 1


@pytest.mark.parametrize("on_failure", ["fail", "skip-and-warn"])
async def test_a_publish_that_fails_leaves_a_letter_whose_replay_sends_it(office, broker, stack, on_failure):
    proxy = await stack.enter_async_context(Proxy(broker.table["url"]))
    await office.open(orders=broker.table | {"url": proxy.url})
    await office.publish(SENDER, steps=[SENDER["steps"][0] | {"retries": 1, "on_failure": on_failure}])
    proxy.cut()
    await office.send(7)
    (letter,) = await office.letters()
    assert (letter.endpoint, letter.payload) == ("queue:orders", {"queue": "orders", "data": {"number": 7}})

    proxy.is_cut = False
    assert (await office.ana.dead_letters.replay([letter.id])).items[0].outcome == "replayed"
    ((_, fields),) = await until(lambda: broker.client.xrange(broker.name))
    assert fields[b"data"] == b'{"number":7}' and await office.letters() == []
    await until(lambda: not office.host.wiring.db.one("SELECT 1 FROM open_calls"))


async def test_only_an_admin_may_own_a_workflow_that_publishes(office, broker):
    await office.open(orders=broker.table)
    await office.ana.members.add("bo")
    with pytest.raises(ForbiddenError, match="uses publish"):
        await office.host.operator("bo").workflows.publish(json.dumps(SENDER))


async def test_a_scenario_scripts_the_step_and_reaches_no_broker(broker, tmp_path):
    scenario = """
        workflow: sender.yaml
        cases:
          - name: it is sent again after an error
            http: {send: [{error: the broker is down}, {}]}
            input: {number: 7}
            when: [{advance: 2s}]
            expect:
              status: succeeded
              requests: {send: {count: 2, url: "queue:orders", json: {number: 7}}}
    """
    with Project(tmp_path) as project:
        project.write("threadwork.toml", toml(orders=broker.table))
        project.write("sender.yaml", json.dumps(SENDER))
        project.write("sender.test.yaml", scenario)
        project.run("test", "sender.test.yaml")
    assert not await broker.client.exists(broker.name)
