"""`drill`, `test --coverage` and `test --from-run`, as real processes."""

import json

MACHINE = """
type: state-machine
states:
  build:
    onEnter: {id: compile, skillId: compile, undo: {type: skill, skillId: clean}}
    transitions:
      - {event: complete, target: choose}
      - {after: 1h, target: failed}
  choose:
    type: dag
    nodes:
      - {id: size, type: condition, branches: [{condition: "compile.size > 9", to: split}, {to: send}]}
      - {id: split}
      - {id: send}
    transitions: [{event: complete, target: done}]
  done: {}
  failed: {}
"""
CASES = """
workflow: flow.yaml
cases:
  - {name: small, skills: {"*": {output: {size: 1}}}, expect: {status: succeeded}}
  - {name: smaller, skills: {"*": {output: {size: 0}}}, expect: {status: succeeded}}
"""


def test_drill_prints_the_faults_and_the_steps_that_a_crash_can_call_twice(project):
    project.write("flow.yaml", MACHINE)
    project.write("flow.test.yaml", CASES)
    lines = [" ".join(line.split()) for line in project.run("drill", "-j", "2").stdout.splitlines()]
    assert lines[:3] == ["flow.test.yaml", "ok small", "ok smaller"]
    assert "crash during a call 4 4 0" in lines
    assert lines[-3:] == ["flow.test.yaml: compile, send", "", "2 passed, 0 failed"]

    done = project.run("drill", "-k", "smaller", "--limit", "2", "--json")
    case = {"file": "flow.test.yaml", "name": "smaller", "ok": True, "problems": []}
    assert json.loads(done.stdout) == {"passed": 1, "failed": 0, "cases": [case]}
    assert "more trials were past the limit" in done.stderr
    assert "has the seed 123" in project.run("drill", "-k", "smaller", "--seed", "123", status=2).stderr


def test_coverage_lists_what_no_case_reached(project):
    project.write("flow.yaml", MACHINE)
    project.write("flow.test.yaml", CASES)
    (report,) = project.json("test", "--coverage")["coverage"]
    assert sorted(report["missed"]) == [
        "port 'branch 1' of size, to split",
        "state failed",
        "step compile.undo",
        "step split",
        "transition 2 of build, after 1h, to failed",
    ]
    assert report["total"] == 14


REPORT = """
name: report
input: {team: string}
steps:
  - {id: fetch, action: run_skill, skill: fetch}
  - {id: gate, action: request_approval, from: ana, message: "Tell {{ input.team }}?"}
  - {id: tell, action: send_message, text: "On call: {{ steps.fetch.output.name }}"}
"""


def test_a_failed_run_becomes_a_case_that_fails_the_same_way_until_the_workflow_is_mended(project):
    project.write("report.yaml", REPORT)
    project.write("skills.py", "from threadwork import skill\n@skill\ndef fetch(): return {'name': None}")
    run = project.json("run", "report.yaml", "--skills", "skills.py", "--input", "team=1e3", status=3)["id"]
    project.run("approve", run, "gate", status=None)
    failed = project.json("show", run, status=None)
    assert failed["code"] == "expression_error"

    scenario = project.json("test", "--from-run", run, "report.yaml")["file"]
    assert f"(expression_error): {failed['message']}" in project.run("test", scenario, status=1).stdout
    project.write("report.yaml", REPORT.replace("name }}", "name | default('nobody') }}"))
    project.run("test", scenario)
    assert "exists already" in project.run("test", "--from-run", run, "report.yaml", status=2).stderr
