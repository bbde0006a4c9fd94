"""The configuration, skills and workflows that a release runs, and that today's code takes over."""

from pathlib import Path

from threadwork import Context, skill

SECRET = "kept-through-the-upgrade"
BLOB_LENGTH = 300_000

CONFIG = """
skill_modules = ["project.py"]

[skills.later]
kind = "http"
url = "{outside}/later"
callback_base = "http://127.0.0.1:9"

[resources.one]
concurrency = 1

[agents.helper]
skill = "assist"

[egress]
allow = ["127.0.0.1"]

[server]
member_rate = "10000/s"
channel_rate = "10000/s"
workspace_rate = "10000/s"
"""

WORKFLOWS = {
    "finished": """
        input: {fail: boolean}
        steps:
          - {id: note, action: run_skill, skill: record, with: {what: noted}, on_failure: fallback-to-cache}
          - {id: tell, action: send_message, text: before the upgrade}
          - {id: stop, if: input.fail, action: fail, code: as_asked}
        """,
    "gated": """
        output: {length: "{{ size(steps.big.output.value) }}", secret: "{{ steps.use.output.value }}"}
        steps:
          - {id: big, action: run_skill, skill: make_blob}
          - {id: gate, action: request_approval, from: reviewers, quorum: 2, message: "Go on?"}
          - {id: use, action: run_skill, skill: has_secret}
        """,
    "timed": """
        steps:
          - {id: nap, action: delay, duration: 1h}
          - {id: tell, action: send_message, text: after the timer}
        """,
    "hooked": """
        trigger: {on: webhook, filter: trigger.payload.count > 0}
        steps:
          - {id: tell, action: send_message, text: "{{ trigger.payload.note }}"}
        """,
    "hourly": """
        trigger: {on: schedule, interval: 90m}
        steps:
          - {id: tell, action: send_message, text: on schedule}
        """,
    "long": """
        output: {rounds: "{{ size(steps.spin.output.results) }}"}
        steps:
          - {id: spin, action: delay, duration: 0, repeat: {until: index == 599, max: 600}}
          - {id: wait, action: wait_for_event, event: go}
        """,
    "paying": """
        output: {receipt: "{{ steps.pay.output.value }}"}
        steps:
          - id: pay
            action: run_skill
            skill: record
            with: {what: paid}
            idempotency_key: invoice-1
            undo: {action: run_skill, skill: record, with: {what: refunded}}
          - {id: wait, action: wait_for_event, event: go}
        """,
    "exclusive": """
        steps:
          - {id: held, resources: [one], steps: [{id: wait, action: wait_for_event, event: go}]}
        """,
    "parent": """
        steps:
          - {id: child, action: run_workflow, workflow: timed}
        """,
    "paused": """
        steps:
          - {id: wait, action: wait_for_event, event: go}
          - {id: note, action: run_skill, skill: record, with: {what: unpaused}}
        """,
    "retried": """
        steps:
          - {id: gate, action: request_approval, from: ana, message: "Try?"}
          - {id: note, action: run_skill, skill: record, with: {what: kept}}
          - {id: last, action: run_skill, skill: fail_once}
        """,
    "calling": """
        input: {url: string}
        steps:
          - {id: call, action: call_webhook, url: "OUTSIDE/{{ input.url }}",
             retries: {max_attempts: 20, backoff: fixed, initial_delay: 10ms}}
        """,
    "deferred": """
        output: {answer: "{{ steps.call.output.answer }}"}
        steps:
          - {id: call, action: run_skill, skill: later, timeout: 1d}
        """,
    "asking": """
        output: {answer: "{{ steps.ask.output.answer }}"}
        steps:
          - {id: ask, action: ask, to: coder, text: "How many?", output: {answer: integer}}
        """,
    "bridged": """
        channel: phone
        steps:
          - {id: gate, action: request_approval, from: bo, message: "From your phone?"}
        """,
    "greet": """
        trigger: {on: command, name: greet}
        input: {whom: string}
        steps:
          - {id: tell, action: send_message, text: "Hello, {{ input.whom }}"}
        """,
}


@skill
def record(what: str) -> str:
    with Path("calls.txt").open("a") as calls:
        print(what, file=calls)
    return what


@skill
def make_blob() -> str:
    record("made the blob")
    return "x" * BLOB_LENGTH


@skill
def fail_once() -> None:
    if "failed" not in Path("calls.txt").read_text():
        raise RuntimeError(record("failed"))


@skill
def has_secret(ctx: Context) -> bool:
    return ctx.secret("token") == SECRET


@skill
def assist(text: str) -> str:
    return "At your service"
