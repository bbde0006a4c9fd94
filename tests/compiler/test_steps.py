import json

import pytest
import yaml

from threadwork.actions import signatures
from threadwork.plan.graph import Call, Each, Repeat, Retries
from threadwork.plan.signatures import Callee, Key, Signature
from threadwork.plan.types import ANY, INTEGER, STRING, Field, object_of
from threadwork.plan.values import Constant
from threadwork.plan.workflow import digest

SKILL = "action: run_skill, skill: work"
GATE = "action: request_approval, from: ana, message: Ship"
SKILLS = {
    "work": Callee({"name": Field(STRING, required=True), "count": Field(INTEGER)}, object_of(size=INTEGER))
}


def steps(*written, top=""):
    return f"{top}\nsteps:\n" + "".join(f"  - {{{step}}}\n" for step in written)


def test_a_step_follows_the_one_above_unless_it_has_needs(compiler):
    source = steps(
        f"id: a, {SKILL}", f"id: b, {SKILL}", f"id: c, needs: [], {SKILL}", f"id: d, needs: [b, c], {SKILL}"
    )
    assert compiler.edges(source) == {("a", "flow", "b"), ("b", "flow", "d"), ("c", "flow", "d")}


def test_a_workflow_without_a_name_is_named_after_its_file(compiler):
    assert compiler.plan(steps(f"id: a, {SKILL}")).name == "file"


def test_timeouts_and_retries_start_from_the_signature(compiler):
    nodes = compiler.steps(
        steps(
            f"id: a, {SKILL}",
            f"id: b, {SKILL}, timeout_secs: 5, retries: 3",
            f"id: c, {SKILL}, timeoutSecs: 5, timeout: 1m, retries: {{backoff: fixed, initialDelay: 0}}",
            "id: d, action: wait_for_event, event: go",
        )
    )
    assert [nodes[id].timeout_ms for id in "abcd"] == [300_000, 5000, 60_000, None]
    assert [nodes[id].retries for id in "abc"] == [Retries(), Retries(3), Retries(1, "fixed", 0)]


def test_a_number_where_text_is_expected_is_the_text_as_written(compiler):
    node = compiler.steps(steps("id: a, action: set_channel_topic, topic: 1.10"))["a"]
    assert node.work.arguments == {"topic": Constant("1.10")}


def test_if_applies_to_each_item_and_to_a_repeat_as_a_whole(compiler):
    loops = "for_each: [1, 2], if: item > 1, repeat: {until: result.ok}, retries: 2"
    nodes = compiler.plan(steps(f"id: a, {SKILL}, {loops}")).nodes
    each = nodes[1]
    repeat = nodes[each.work.body]
    call = nodes[repeat.work.body]
    assert [type(node.work) for node in (each, repeat, call)] == [Each, Repeat, Call]
    assert [node.condition is not None for node in (each, repeat, call)] == [False, True, False]
    assert [node.retries.max_attempts for node in (each, repeat, call)] == [1, 1, 2]


def test_an_undo_is_hidden_and_reads_the_output_of_its_own_item(compiler):
    arguments = "{name: '{{ item }}', count: '{{ steps.a.output.size }}'}"
    undo = f"{{{SKILL}, when: started, with: {arguments}}}"
    source = steps(f"id: a, {SKILL}, with: {{name: x}}, for_each: [x], undo: {undo}")
    nodes = compiler.plan(source, skills=SKILLS).nodes
    undo = nodes[nodes[1].work.body].undo
    assert (undo.when, nodes[undo.node].hidden) == ("started", True)


@pytest.mark.parametrize(
    "condition",
    ["steps.gate.output.approved", "steps_gate_output_approved == false", "steps.both.output.gate.approved"],
)
def test_a_condition_that_reads_an_approval_is_marked(compiler, condition):
    source = steps(f"id: both, steps: [{{id: gate, {GATE}}}]", f"id: a, if: '{condition}', {SKILL}")
    assert compiler.steps(source)["a"].reads_gates == ("gate",)


def test_a_cached_group_lists_what_it_reads_from_outside(compiler):
    inner = (
        f"{{id: b, for_each: '{{{{ steps.a.output.all }}}}', {SKILL}, with: {{x: '{{{{ item }}}}'}}}}, "
        f"{{id: c, {SKILL}, with: {{x: '{{{{ steps.b.output }}}}', y: '{{{{ input.y }}}}'}}}}"
    )
    source = steps(
        f"id: a, {SKILL}", f"id: g, on_failure: fallback-to-cache, steps: [{inner}]", top="input: {y: any}"
    )
    assert compiler.steps(source)["g"].work.reads == (("input", "y"), ("steps", "a", "output", "all"))


def test_the_output_of_ask_is_also_its_argument(compiler):
    output = "{n: integer, why: {type: string, default: '{{ run.id }}'}}"
    node = compiler.steps(steps(f"id: a, action: ask, to: bo, text: Count, output: {output}"))["a"]
    fields = node.work.arguments["output"].entries
    assert fields["n"] == Constant({"type": {"kind": "integer"}, "required": True})
    assert fields["why"].entries["default"].parts[0].source == "run.id"
    assert node.output == {"n": Field(INTEGER, required=True), "why": Field(STRING)}


@pytest.mark.parametrize(("name", "events"), [("a", ("a", "b")), ("'{{ run.id }}'", None)])
def test_a_plan_lists_the_events_that_it_waits_for(compiler, name, events):
    source = steps("id: b, action: wait_for_event, event: b", f"id: a, action: wait_for_event, event: {name}")
    assert compiler.plan(source).events == events


def test_finally_reads_every_step_and_how_the_run_ended(compiler):
    last = "finally: [{id: z, action: send_message, text: '{{ run.status }} {{ steps.a.status }}'}]"
    plan = compiler.plan(steps(f"id: a, {SKILL}", top=last))
    assert plan.nodes[plan.last].work.tolerant


def test_a_new_action_needs_only_its_signature(compiler):
    keys = {"queue": Key("Where.", required=True), "data": Key("What.", ANY)}
    actions = {**signatures(), "enqueue": Signature("enqueue", "Queues.", keys, max_attempts=8)}
    node = compiler.steps(steps("id: a, action: enqueue, queue: q, data: {a_b: [1]}"), actions=actions)["a"]
    assert node.work.arguments == {"queue": Constant("q"), "data": Constant({"a_b": [1]})}
    assert node.retries.max_attempts == 8


@pytest.mark.parametrize(
    ("step", "expected"),
    [
        ("action: send_mesage, text: hi", "invalid_value: .*did you mean 'send_message'"),
        ("acton: send_message, text: hi", "unknown_key: .*did you mean 'action'"),
        ("action: send_message, txt: hi", "unknown_key: .*did you mean 'text'"),
        ("action: send_message, text: hi, you two", "unknown_key: .*comma needs quotes"),
        ("action: send_message, text: null", "missing_key: .*needs 'text'"),
        ("action: send_message, text: [hi]", "invalid_value: 'text' must be text"),
        ("action: send_message, text: hi, notify: no", "type_mismatch: 'notify' must be a boolean"),
        ("action: send_message, text: '{{ item }}'", "unknown_reference: 'item'"),
        ("action: send_message, text: '{{ run.status }}'", "unknown_reference: run has no field"),
        ("action: send_message, text: '{{ steps.a.output }}'", "unknown_reference: .*has not ended"),
        ("name: Nothing", "missing_key: .*'action' or 'steps'"),
        ("action: delay", "missing_key: .*'duration' or 'until'"),
        ("action: delay, duration: soon", "invalid_value: 'soon' is not a duration"),
        ("action: delay, until: '2030-01-01T00:00'", "invalid_value: .*time zone"),
        ("action: run_skill, skill: '{{ run.id }}'", "invalid_value: .*written out"),
        ("steps: []", "invalid_value: 'steps' must not be empty"),
        (f"{SKILL}, on_failure: fail, onFailure: fail", "yaml: .*the same key"),
        (f"{SKILL}, on_failure: skip_and_warn", "invalid_value: .*did you mean 'skip-and-warn'"),
        (f"{SKILL}, retries: 0", "invalid_value: .*1 or more"),
        (f"{SKILL}, timeout: 0", "invalid_value: .*1ms or more"),
        (f"{SKILL}, max_parallel: 2", "invalid_value: .*needs 'for_each'"),
        (f"{SKILL}, for_each: '{{{{ run.id }}}}'", "type_mismatch: 'for_each' must be a list"),
        (f"{SKILL}, repeat: {{max: 2}}", "missing_key: .*'until'"),
        (f"{SKILL}, needs: [a]", "cycle: .*a → a"),
        (f"{SKILL}, needs: b", "unknown_reference: .*no step 'b'"),
        (f"{SKILL}, output: {{x: '$.['}}", "invalid_expression"),
        (f"{SKILL}, output: {{x: $.x, y: string}}", "invalid_value: 'y' must be a JSONPath"),
        (f"{SKILL}, output: {{x: enum}}", "missing_key: .*'values'"),
        (f"{SKILL}, output: {{x: {{type: integer, default: a}}}}", "type_mismatch"),
        (f"{SKILL}, undo: {{{GATE}}}", "invalid_value: an approval cannot be an undo"),
        (f"{SKILL}, on_reject: continue", "unknown_key"),
        (f"{GATE}, retries: 2", "invalid_value: .*fail closed"),
        (f"{GATE}, quorum: 2, fields: {{x: string}}", "invalid_value: .*quorum of 1"),
        (f"{GATE}, escalate: {{after: 1h}}", "missing_key: .*'to'"),
        (f"on_failure: skip-and-warn, steps: [{{id: g, {GATE}}}]", "invalid_value: .*holds an approval"),
    ],
)
def test_one_mistake_in_a_step_gives_one_diagnostic(compiler, step, expected):
    compiler.expect(steps(f"id: a, {step}"), expected)


@pytest.mark.parametrize(
    ("top", "expected"),
    [
        ("inptu: {a: string}\ntitle: '{{ input.a }}'", "unknown_key: .*did you mean 'input'"),
        ("input: {a: strng}\ntitle: '{{ input.a.b }}'", "invalid_value: .*did you mean 'string'"),
        ("title: '{{ steps.a.output }}'", "unknown_reference: .*no step has run yet"),
        ("trigger: {on: message_postd, filter: 'true'}", "invalid_value: .*did you mean 'message_posted'"),
        ("trigger: {on: message_posted, cron: x}", "unknown_key"),
        ("trigger: {on: message_posted, filter: trigger.payload.x}", "unknown_reference"),
        ("trigger: {on: schedule}", "missing_key: .*'cron' or 'interval'"),
        ("trigger: {on: schedule, interval: 999ms}", "invalid_value: .*1s or more"),
        ("trigger: {on: schedule, cron: '61 * * * *'}", "invalid_value"),
        ("trigger: {on: schedule, cron: '@daily', timezone: Berlin}", "invalid_value"),
        ("trigger: {on: webhook, max_body: big}", "invalid_value: 'big' is not a size"),
        ("trigger: {on: webhook}\ninput: {a: string}", "missing_binding: .*'a'"),
        ("trigger: {on: webhook, input: {a: x}}", "unknown_key: .*takes no 'a'"),
        ("concurrency: {on_conflict: signal}", "missing_key: .*'event'"),
        ("concurrency: {event: x}", "invalid_value: .*signal"),
        (
            f"finally: [{{id: z, {SKILL}}}]\noutput: {{x: '{{{{ steps.z.output }}}}'}}",
            "unknown_reference: .*last",
        ),
    ],
)
def test_one_mistake_in_a_workflow_gives_one_diagnostic(compiler, top, expected):
    compiler.expect(steps(f"id: a, {SKILL}", top=top), expected)


def test_a_webhook_fills_the_input_from_any_field_of_its_payload(compiler):
    top = "trigger: {on: webhook, max_body: 2 KiB, input: {n: '{{ trigger.n }}'}}\ninput: {n: integer}"
    trigger = compiler.plan(steps(f"id: a, {SKILL}", top=top)).trigger
    assert (trigger.max_body_bytes, trigger.input["n"].path) == (2048, ("trigger", "n"))


@pytest.mark.parametrize(
    ("first", "needs", "expected"),
    [
        (f"id: a, {SKILL}", "needs: [], ", "add 'a' to its 'needs'"),
        (f"id: g, for_each: [1], steps: [{{id: a, {SKILL}}}]", "", "read steps.g.output.results"),
    ],
)
def test_a_step_that_cannot_be_read_says_what_to_do(compiler, first, needs, expected):
    compiler.expect(steps(first, f"id: b, {needs}if: steps.a.output.ok, {SKILL}"), f".*{expected}")


@pytest.mark.parametrize(
    ("step", "expected"),
    [
        ("action: run_skill, skill: wrok", "unknown_skill: .*did you mean 'work'"),
        (SKILL, "missing_key: 'work' needs 'name'"),
        (f"{SKILL}, with: {{nmae: x}}", "unknown_key: .*did you mean 'name'"),
        (
            f"{SKILL}, with: {{name: x, count: '{{{{ run.id }}}}'}}",
            "type_mismatch: 'count' must be an integer",
        ),
        (f"{SKILL}, with: {{name: x}}, repeat: {{until: result.sise > 1}}", ".*did you mean 'size'"),
        (f"{SKILL}, with: {{name: x}}, resources: [lm]", "unknown_reference: .*did you mean 'llm'"),
        ("action: run_workflow, workflow: child", "unknown_reference: there is no workflow"),
    ],
)
def test_what_the_catalog_knows_is_checked(compiler, step, expected):
    compiler.expect(steps(f"id: a, {step}"), expected, skills=SKILLS, resources=["llm"], workflows={})


def test_an_unknown_member_only_warns(compiler):
    source = steps("id: a, action: request_approval, from: ['@ANA', any, '@boo'], message: Ship")
    compilation = compiler(source, members=["Ana", "bo"])
    assert [(found.severity, found.column) for found in compilation.diagnostics] == [("warning", 59)]
    assert compilation.plan is not None


def test_all_mistakes_are_reported_at_once_each_at_its_character(compiler):
    compilation = compiler("""
        steps:
          - id: a
            action: send_message
            text: >-
              Hello
              {{ trigger.tekst }} and {{ input.x }}
            retries: many
    """)
    assert [(found.line, found.column) for found in compilation.diagnostics] == [(6, 18), (6, 40), (7, 14)]
    assert compilation.plan is None


@pytest.mark.parametrize("source", ["", "[]", "text", "name: a", "a: [", "stesp: 1", "workflow:", "graph: 1"])
def test_what_is_no_workflow_is_refused(compiler, source):
    compilation = compiler(source)
    assert compilation.plan is None
    assert compilation.diagnostics[0].severity == "error"


DIGESTED = """
vars: {b: 1, a: x}
steps:
  - {id: a, action: run_skill, skill: work, with: {name: x, count: 2}, on_failure: skip-and-warn}
  - {id: b, action: send_message, if: steps.a.output.size > 1, text: "{{ steps.a.output.size }}"}
"""


def test_the_digest_is_of_the_meaning(compiler):
    data = yaml.safe_load(DIGESTED)
    spellings = [
        "\ufeff# A comment\n" + DIGESTED.replace("\n", "\r\n") + "x-note: hi\r\ntitle: null",
        DIGESTED.replace("on_failure", "onFailure").replace("name: x", "name: 'x'"),
        json.dumps(data, sort_keys=True),
        yaml.safe_dump(data),
    ]
    digests = {digest(compiler.plan(source)) for source in spellings}
    assert digests == {digest(compiler.plan(DIGESTED, skills=SKILLS))}
    assert digest(compiler.plan(DIGESTED.replace("count: 2", "count: 3"))) not in digests


@pytest.mark.parametrize(("count", "codes"), [(20_000, []), (20_001, ["limit"])])
def test_a_chain_may_be_as_long_as_the_limit(compiler, count, codes):
    source = steps(*(f"id: s{number}, action: fail" for number in range(count - 1)))
    source += "  - {id: last, action: fail, message: '{{ steps.s0.status }}'}"
    assert [found.code for found in compiler(source).diagnostics] == codes
