import asyncio
import json
import sys

import pytest
from serving import serve

from threadwork.app.config import Config, Egress, load_config
from threadwork.app.host import Host, Options
from threadwork.client import Client
from threadwork.errors import ConfigError
from threadwork.runtime.seams import Seams, Tuning
from threadwork.service.telemetry.settings import Telemetry

CONFIG = """
skill_modules = ["skills.py"]
[telemetry]
otlp_endpoint = "{url}"
log_format = "json"
[egress]
allow = ["{place}"]
[skills.lookup]
kind = "http"
url = "{url}/skill"
"""
SKILLS = """
import logging
from threadwork import skill

@skill("grumble")
async def grumble(who: str):
    logging.getLogger("mine").warning("two\\nlines")
    raise RuntimeError(who)
"""
CHILD = "{name: child, steps: [{id: inner, action: delay, duration: 1ms}]}"
PARENT = """
name: parent
input: {who: string}
steps:
  - {id: before, action: run_skill, skill: lookup}
  - {id: gate, action: request_approval, from: ana, message: "{{ input.who }}"}
  - {id: after, action: call_webhook, url: "URL/call"}
  - {id: nested, action: run_workflow, workflow: child}
  - {id: last, action: run_skill, skill: grumble, with: {who: "{{ input.who }}"}}
"""
SAY = "{name: say, steps: [{id: say, action: send_message, text: Hi}]}"


async def test_a_run_that_crosses_a_kill_has_one_whole_trace_and_its_log_lines(project, receiver):
    project.write("threadwork.toml", CONFIG.format(url=receiver.url, place=receiver.place))
    project.write("skills.py", SKILLS)
    first = await asyncio.to_thread(serve, project)
    async with Client(first.url, first.token) as ana:
        await ana.workflows.publish(CHILD)
        await ana.workflows.publish(PARENT.replace("URL", receiver.url))
        run = (await ana.runs.start("parent", {"who": "zebra"})).id
        (task,) = (await ana.tasks.inbox(wait=30)).items
    first.kill()
    second = await asyncio.to_thread(serve, project)
    async with Client(second.url, first.token) as ana:
        await ana.tasks.decide(task.id, True)
    await receiver.until(lambda: "run parent" in [span.name for span in receiver.spans])
    second.terminate()
    log = (await asyncio.to_thread(second.communicate))[1]

    names = {span.span_id: span.name for span in receiver.spans}
    assert len(names) == len(receiver.spans)
    assert {span.name: span.parent_span_id and names[span.parent_span_id] for span in receiver.spans} == {
        "run parent": b"",
        **dict.fromkeys(("before", "gate", "after", "nested", "last"), "run parent"),
        "run child": "nested",
        "inner": "run child",
    }
    spans, (trace,) = {span.name: span for span in receiver.spans}, {s.trace_id.hex() for s in receiver.spans}
    for path, step in (("/skill", "before"), ("/call", "after")):
        assert receiver.headers[path]["traceparent"] == f"00-{trace}-{spans[step].span_id.hex()}-01"
    assert spans["before"].end_time_unix_nano <= spans["gate"].start_time_unix_nano
    assert spans["gate"].start_time_unix_nano < spans["gate"].end_time_unix_nano
    assert {name for name, span in spans.items() if span.status.message == "step_failed"} == {
        "run parent",
        "last",
    }
    assert "threadwork" in str(receiver.resources[0]) and "zebra" not in str(receiver.spans) + log

    lines = [json.loads(line) for line in log.splitlines()]
    own = {line["message"]: line for line in lines if line.get("run") == run}
    assert (own["run ended"]["status"], own["run ended"]["trace_id"]) == ("failed", trace)
    assert own["attempt failed"]["step"] == "last"
    assert own["two\nlines"]["effect"] == own["attempt failed"]["effect"]


def options(tmp_path, receiver, role="service", traced=True):
    telemetry = Telemetry(otlp_endpoint=receiver.url if traced else None)
    config = Config(telemetry=telemetry, egress=Egress((receiver.place,)))
    seams = Seams(tuning=Tuning(trace_poll_seconds=0.01))
    return Options(folder=tmp_path, role=role, config=config, seams=seams)


async def test_a_refused_trace_is_kept_and_two_servers_send_it_once(tmp_path, receiver):
    receiver.takes_traces, host = False, await Host.open(options(tmp_path, receiver))
    await host.operator().workflows.publish(SAY)
    await host.operator().runs.start("say")
    await receiver.until(lambda: receiver.offered)
    await host.close()
    visitor = await Host.open(options(tmp_path, receiver, "own_runs", traced=False))
    await visitor.operator().runs.start("say")
    await visitor.close()
    receiver.takes_traces = True
    hosts = await asyncio.gather(*(Host.open(options(tmp_path, receiver)) for _ in range(2)))
    await asyncio.gather(*(each.close() for each in hosts))
    assert sorted(span.name for span in receiver.spans) == ["run say", "run say", "say", "say"]


async def test_without_an_endpoint_no_header_is_sent(tmp_path, receiver):
    host = await Host.open(options(tmp_path, receiver, traced=False))
    session, call = host.operator(), {"id": "call", "action": "call_webhook", "url": f"{receiver.url}/call"}
    await session.workflows.publish(json.dumps({"name": "call", "steps": [call]}))
    await session.runs.get((await session.runs.start("call")).id, wait=30)
    await host.close()
    assert "traceparent" not in receiver.headers["/call"] and not receiver.offered


def test_a_missing_extra_names_its_install_command(project, monkeypatch):
    monkeypatch.setitem(sys.modules, "opentelemetry.exporter.otlp.proto.http", None)
    path = project.write("threadwork.toml", '[telemetry]\notlp_endpoint = "http://127.0.0.1:4318"')
    with pytest.raises(ConfigError, match=r"toml:2: .*pip install 'threadwork\[otel\]'"):
        load_config(path)
