"""Run by a release, so it uses only the public API. Leaves a run of each workflow waiting for approval, and
prints their ids. Its arguments are the database, and the URL that the workflows call."""

import asyncio
import json
import sys

import threadwork
from threadwork import Engine

INPUT = {"data": {"number": "1.10", "path": "team/app", "filter": ""}}
WAIT = "{id: wait, action: request_approval, from: owner, message: Go}"
WORKFLOWS = {
    "join": f"""
        output: {{load: "{{{{ steps.load.status }}}}"}}
        nodes:
          - {WAIT}
          - {{id: route, type: condition, branches: [{{condition: "true", to: create}}, {{to: load}}]}}
          - {{id: create, type: send_message, text: made}}
          - {{id: load, type: send_message, text: loaded}}
        edges: [{{from: wait, to: route}}, {{from: create, to: load}}]
        """,
    "missing": f"""
        output: {{amount: "{{{{ input.data.amout }}}}"}}
        steps: [{WAIT}]
        """,
    "body": f"""
        steps:
          - {WAIT}
          - {{id: call, action: call_webhook, url: OUTSIDE/, body: '[{{{{ input.data.number }}}}]'}}
        """,
    "slash": f"""
        steps:
          - {WAIT}
          - {{id: call, action: call_webhook, url: "OUTSIDE/{{{{ input.data.path }}}}"}}
        """,
    "empty": f"""
        steps:
          - {WAIT}
          - {{id: call, action: call_webhook, url: "OUTSIDE/all/{{{{ input.data.filter | lower }}}}"}}
        """,
    "unguarded": f"""
        nodes:
          - {WAIT}
          - {{id: gate, type: request_approval, from: owner, message: Ship, if: "false", onReject: continue}}
          - {{id: route, type: condition,
             branches: [{{condition: gate.approved == true, to: ship}}, {{to: log}}]}}
          - {{id: log, type: send_message, text: refused}}
          - {{id: ship, type: send_message, text: shipped, guardedBy: gate}}
        edges: [{{from: wait, to: gate}}, {{from: log, to: ship}}]
        """,
    "events": f"""
        output: {{taken: "{{{{ steps.event.output.n }}}}"}}
        steps: [{WAIT}, {{id: event, action: wait_for_event, event: go}}]
        """,
    "parent": f"""
        steps: [{WAIT}, {{id: child, if: "false", action: run_workflow, workflow: missing}}]
        """,
    "same": f"""
        vars: {{url: "OUTSIDE/a/b"}}
        output: {{note: "{{{{ input.note }}}}"}}
        steps:
          - {WAIT}
          - {{id: call, if: "false", action: call_webhook,
             url: "{{{{ vars.url }}}}?q={{{{ run.id }}}}",
             body: '{{"id": "{{{{ run.id }}}}"}}'}}
        """,
}


def source(name, outside):
    head = f"        name: {name}\n        input: {{data: {{type: object}}, note: {{type: string}}}}"
    return f"{head}{WORKFLOWS[name]}".replace("OUTSIDE", outside)


async def leave(database, outside):
    runs = {}
    async with Engine.open(database=database) as engine:
        for name in WORKFLOWS:
            await engine.publish(source(name, outside))
            runs[name] = (await engine.start(name, INPUT)).id
    return {"code": threadwork.__file__, "runs": runs}


if __name__ == "__main__":
    print(json.dumps(asyncio.run(leave(*sys.argv[1:]))))
