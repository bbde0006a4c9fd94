import pytest

from threadwork.plan.graph import Retries

REFUND = """
apiVersion: loop.plan/v1
input: {clerk: agent, note: {type: string}}
output: {slip: string}
graph:
  entry: {nodeId: allow, port: in}
  nodes:
    - {id: allow, type: request_approval, requestApproval: {assignee: ana, summary: Refund}}
    - id: pay
      type: send_message
      guardedBy: allow
      input: {clerk: agent}
      sendMessage:
        responder: {ref: input.clerk}
        text: Pay it back
        completion: callback
        callbackOutput: {slip: string, cents: integer}
        retry: {maxAttempts: 3, backoff: PT2S}
    - {id: done, type: end}
  edges:
    - id: allowed
      source: {nodeId: allow, port: approved}
      target: {nodeId: pay, port: in}
      bindings: {clerk: {ref: plan.input.clerk}}
    - id: paid
      source: {nodeId: pay, port: completed}
      target: {nodeId: done}
      bindings: {slip: {ref: output.slip}}
"""


def test_a_message_with_a_callback_is_a_task_whose_delivery_alone_is_retried(compiler):
    pay = compiler.steps(REFUND)["pay"]
    assert (pay.work.action, sorted(pay.work.arguments)) == ("ask", ["output", "text", "to"])
    assert pay.retries == Retries(3, "fixed", 2000, only=("delivery_failed",))
    assert pay.timeout_ms is None


def test_ports_route_an_approval(compiler):
    allow = compiler.steps(REFUND)["allow"]
    assert (allow.gate, allow.timeout_ms, allow.input) == ("", None, {})
    assert [(edge.port, edge.label) for edge in allow.edges] == [("completed", "approved")]


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("loop.plan/v1", "loop.plan/v2", "invalid_value"),
        ("port: approved", "port: aproved", "unknown_port: .*did you mean 'approved'"),
        ("port: approved", "port: timeout", "unknown_port: .*has no 'timeout'"),
        ("{nodeId: pay, port: in}", "{nodeId: pay, port: out}", "unknown_port"),
        ("{nodeId: done}", "{nodeId: dnoe}", "unknown_reference: .*did you mean 'done'"),
        ("id: paid", "id: allowed", "duplicate_id"),
        ("bindings: {slip: {ref: output.slip}}", "", "missing_binding: .*'slip'"),
        ("{slip: {ref", "{slp: {ref", "unknown_reference: .*did you mean 'slip'"),
        ("{ref: output.slip}", "output.slip", "invalid_value: .*ref"),
        ("output.slip", "output.cents", "type_mismatch: 'slip' must be a string"),
        ("output.slip", "plan.input.note", "missing_binding: .*is optional"),
        ("{ref: input.clerk}", "{ref: input.note}", "unknown_reference: input has no field 'note'"),
        ("responder: {ref: input.clerk}", "", "missing_key: .*'responder'"),
        (
            "{id: done, type: end}",
            "{id: done, type: end}\n    - {id: lost, type: end}",
            "unreachable: .*'lost'",
        ),
        ("{id: done, type: end}", "{id: done, type: edn}", "invalid_value: .*did you mean 'end'"),
    ],
)
def test_one_mistake_gives_one_diagnostic(compiler, old, new, expected):
    compiler.expect(REFUND.replace(old, new), expected)


def test_an_edge_from_a_rejection_is_not_guarded(compiler):
    edge = """
    - source: {nodeId: allow, port: rejected}
      target: {nodeId: pay}
      bindings: {clerk: {value: robo}}
    """
    compiler.expect(REFUND + edge, "unguarded: .*allow → pay")


def fork(meeting):
    return f"""
        apiVersion: loop.plan/v1
        graph:
          entry: {{nodeId: start}}
          nodes:
            - {{id: start, type: wait, wait: {{duration: 1s}}}}
            - {{id: left, type: wait, wait: {{event: go, timeout: 1h}}}}
            - {{id: right, type: wait, wait: {{until: "2030-01-01T00:00:00Z"}}}}
            - {{id: meet, input: {{a: integer, b: {{type: integer, required: true}}}}, {meeting}}}
            - {{id: done, type: end}}
          edges:
            - {{source: {{nodeId: start, port: completed}}, target: {{nodeId: left}}}}
            - {{source: {{nodeId: start, port: completed}}, target: {{nodeId: right}}}}
            - {{source: {{nodeId: left, port: completed}}, target: {{nodeId: meet}}, bindings: {{a: {{value: 1}}}}}}
            - {{source: {{nodeId: right, port: completed}}, target: {{nodeId: meet}}, bindings: {{b: {{value: 2}}}}}}
            - {{source: {{nodeId: meet, port: completed}}, target: {{nodeId: done}}}}
    """  # noqa: E501


@pytest.mark.parametrize(
    ("meeting", "codes"),
    [
        ("type: join, join: {mode: all}", []),
        ("type: join, join: {mode: any}", ["missing_binding"] * 2),
        ("type: wait, wait: {duration: 1s}", ["missing_join", *["missing_binding"] * 2]),
    ],
)
def test_only_a_join_of_all_merges_parallel_branches(compiler, meeting, codes):
    assert [found.code for found in compiler(fork(meeting)).diagnostics] == codes


def test_a_case_that_leads_nowhere_warns(compiler):
    source = fork("type: join").replace(
        "type: wait, wait: {duration: 1s}",
        "type: switch, switch: {cases: [{port: completed, when: 'true'}, {port: other, isDefault: true}]}",
    )
    compiler.expect(source, "dead_end: .*'other'")


@pytest.mark.parametrize("written", ["summary: Refund, timeout: 1h}", "summary: Refund}, timeout: 1h"])
def test_a_timeout_stands_under_the_key_of_the_type_or_beside_it(compiler, written):
    assert compiler.steps(REFUND.replace("summary: Refund}", written))["allow"].timeout_ms == 3_600_000
