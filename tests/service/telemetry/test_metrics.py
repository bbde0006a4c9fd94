import json
import re
import shutil
import subprocess
from datetime import UTC, datetime
from pathlib import Path

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from driving import Driver, Script, work
from prometheus_client.parser import text_string_to_metric_families

from threadwork.app.config import Config
from threadwork.net.transport import Answer, Transport
from threadwork.server.listener import Address
from threadwork.server.metrics import Metrics
from threadwork.service.telemetry import gauges, labels
from threadwork.service.telemetry.settings import Telemetry
from threadwork.testing.world import World

HERE = Path(__file__).parent
RULES = HERE.parents[2] / "docs" / "alerts.yml"


class Answering(Transport):
    """With the status that the URL ends in. A `flaky` one fails its first attempt."""

    async def send(self, request):
        last = request.url.rpartition("/")[2]
        status = (503 if request.attempt == 1 else 200) if last == "flaky" else int(last)
        return Answer(status=status, headers={}, text="")

    async def close(self):
        pass


@pytest.fixture(autouse=True)
def always_fresh(monkeypatch):
    monkeypatch.setattr(gauges, "FRESH_SECONDS", 0)


@pytest.fixture
async def measured(request):
    script, config = Script(), Config(telemetry=Telemetry(metric_names=getattr(request, "param", False)))
    async with World.open(script.skills(), config=config, transport=Answering()) as world:
        script.clock, driver = world.clock, Driver(world, script)
        driver.metrics = Metrics(world.wiring.register_metrics)
        yield driver


def total(metrics, name, **wanted):
    samples = [each for family in text_string_to_metric_families(metrics.text()) for each in family.samples]
    named = [each for each in samples if each.name == f"threadwork_{name}"]
    assert named, name
    return sum(each.value for each in named if wanted.items() <= each.labels.items())


def call(ending, **keys):
    return {"id": "private", "action": "call_webhook", "url": f"https://private.example/{ending}", **keys}


def promtool(*arguments, **options):
    if shutil.which("promtool") is None:
        pytest.skip("promtool is not installed; Debian's package is prometheus")
    done = subprocess.run(["promtool", *arguments], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr


async def test_runs_steps_and_what_waits(measured):
    await measured.run(work("a", 2, idempotency_key="k"), work("b", 3, fails=True))
    await measured.advance(5)
    await measured.start()
    await measured.run(
        {"id": "gate", "action": "request_approval", "from": "ana", "message": "?"}, name="gated"
    )
    await measured.run(work("lost") | {"skill": "nobody-has-it"}, name="lost")
    await measured.advance(90)
    metrics = measured.metrics
    assert total(metrics, "runs_started_total") == 4
    assert total(metrics, "runs_ended_total", status="failed") == 2
    assert total(metrics, "run_duration_seconds_sum") == 5 + 3
    assert total(metrics, "step_duration_seconds_sum", action="run_skill") == 2 + 3 + 3
    assert total(metrics, "steps_ended_total", status="failed") == 2
    assert total(metrics, "duplicates_total", of="key") == 1
    assert total(metrics, "oldest_waiting_run_age_seconds") == 90
    assert total(metrics, "queue_depth", queue="steps_parked") == total(metrics, "missing_skills") == 1
    assert total(metrics, "queue_age_seconds", queue="steps_parked") == 90


async def test_a_job_that_is_rolled_back_is_not_counted(measured):
    await measured.run(work("a"))
    access = measured.session.access

    def start_and_fail():
        measured.world.wiring.manual_starts.start(access, "flow", {})
        measured.world.wiring.dispatcher.flush()
        raise KeyError

    with pytest.raises(KeyError):
        await access.write(start_and_fail)
    assert total(measured.metrics, "runs_started_total") == 1


@pytest.mark.parametrize("measured", [True], indirect=True)
async def test_deliveries_by_endpoint(measured):
    retries = {"max_attempts": 2, "backoff": "fixed", "initial_delay": "40s"}
    await measured.run(call("flaky", retries=retries))
    await measured.advance(60)
    await measured.run(call("404"), name="dead")
    added = [await measured.session.subscriptions.add(f"https://private.example/{end}") for end in (200, 503)]
    fine, down = ({"endpoint": f"subscription:{each.id}"} for each in added)
    for _ in range(12):
        await measured.run(work("a"), name="told")
    await measured.advance(20)
    metrics = measured.metrics
    flaky, dead = ({"endpoint": f"https://private.example/{end}"} for end in ("flaky", 404))
    for outcome in ("failed", "succeeded"):
        assert total(metrics, "delivery_attempts_total", outcome=outcome, **flaky) == 1
    for bound, count in (("30.0", 0), ("60.0", 1)):
        assert total(metrics, "delivery_latency_seconds_bucket", le=bound, **flaky) == count
    assert total(metrics, "deliveries_total", outcome="dead", **dead) == total(metrics, "dead_letters") == 1
    assert total(metrics, "delivery_latency_seconds_bucket", le="30.0", kind="subscription", **fine) == 24
    assert total(metrics, "breakers_open", **down) == 1
    assert total(metrics, "queue_depth", queue="deliveries") == 24
    assert total(metrics, "queue_age_seconds", queue="deliveries") == 20
    promtool("check", "metrics", input=metrics.text())


async def test_by_default_no_label_names_anything_of_a_workspace(measured):
    for _ in range(12):
        await measured.run(call("503"), name="private")
    text = measured.metrics.text()
    assert total(measured.metrics, "breakers_open") == 1
    assert "private" not in text and '"default"' not in text
    promtool("check", "metrics", input=text)


@pytest.mark.parametrize("measured", [True], indirect=True)
async def test_names_past_the_limit_share_one_series(measured, monkeypatch):
    monkeypatch.setattr(labels, "MAX_SERIES", 2)
    for name in ("a", 'b"', "c", "d", "a"):
        await measured.run(work("x"), name=name)
    counts = [total(measured.metrics, "runs_started_total", workflow=name) for name in ("a", 'b"', "(other)")]
    assert counts == [2, 1, 2]


async def test_duplicates_and_connections_of_a_server(server):
    steps = [{"id": "gate", "action": "request_approval", "from": "ana", "message": "?"}]
    workflows, metrics = server.operator.workflows, server.service.metrics
    await workflows.publish(json.dumps({"name": "hooked", "trigger": {"on": "webhook"}, "steps": steps}))
    for _ in range(2):
        await workflows.deliver("hooked", {}, delivery_id="one")
        await server.request("POST", "/api/v1/channels", {"name": "ops"}, headers={"Idempotency-Key": "k"})
    (task,) = (await server.operator.tasks.inbox()).items
    for _ in range(2):
        await server.operator.tasks.decide(task.id, True)
    assert [total(metrics, "duplicates_total", of=of) for of in ("trigger", "request", "answer")] == [1, 1, 1]
    bearer = {"Authorization": f"Bearer {server.token}"}
    async with (
        server.http.get(f"{server.url}/api/v1/events", headers=bearer),
        server.http.ws_connect(server.url),
    ):
        assert [total(metrics, "connections", kind=kind) for kind in ("sse", "websocket")] == [1, 1]
        promtool("check", "metrics", input=await (await server.request("GET", "/metrics", token=None)).text())


async def test_the_rules_are_sound_and_read_metrics_that_exist(start_server, tmp_path):
    key, expiry = ec.generate_private_key(ec.SECP256R1()), datetime(2040, 1, 1, tzinfo=UTC)
    name = x509.Name.from_rfc4514_string("CN=localhost")
    made = x509.CertificateBuilder(name, name, key.public_key(), 1, datetime(2020, 1, 1, tzinfo=UTC), expiry)
    pem, plain = serialization.Encoding.PEM, (serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    (path := tmp_path / "tls.pem").write_bytes(
        key.private_bytes(pem, *plain) + made.sign(key, hashes.SHA256()).public_bytes(pem)
    )
    metrics = (await start_server(address=Address(certificate=path))).service.metrics
    assert total(metrics, "certificate_expiry_timestamp_seconds") == expiry.timestamp()
    served = set(re.findall(r"# TYPE (threadwork_\w+)", metrics.text()))
    assert {
        name.removesuffix("_bucket") for name in re.findall(r"threadwork_\w+", RULES.read_text())
    } <= served
    manual = (RULES.parent / "reference/observability.md").read_text()
    assert [name for name in served if not name.endswith("_created") and f"`{name}`" not in manual] == []
    promtool("check", "rules", RULES)
    promtool("test", "rules", HERE / "alerts.promtool.yml")
