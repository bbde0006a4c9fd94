import pytest

from threadwork.plan.graph import End
from threadwork.plan.values import Constant
from threadwork.plan.workflow import digest


def test_a_node_is_a_skill_named_by_its_id(compiler):
    nodes = compiler.steps("workflow: {nodes: [{id: fetch-data}, {id: b, type: skill, skillId: other}]}")
    assert [nodes[id].work.subject for id in ("fetch-data", "b")] == ["fetch-data", "other"]


def test_references_lead_only_to_a_node_that_has_no_edge(compiler):
    assert compiler.edges("""
        nodes:
          - id: build
          - {id: route, type: condition, branches: [{condition: build.ok, to: deploy}, {to: back}]}
          - id: deploy
          - id: back
          - {id: announce, input: {url: build.url, at: deploy.at}}
        edges: [{from: deploy, to: announce}]
    """) == {
        ("build", "need", "route"),
        ("route", "branch", "deploy"),
        ("route", "branch", "back"),
        ("deploy", "flow", "announce"),
        ("build", "wait", "announce"),
    }


def test_a_read_inside_a_group_makes_the_group_wait(compiler):
    source = "nodes: [{id: a}, {id: g, steps: [{id: b, input: {x: a.x}}]}]"
    assert compiler.edges(source) == {("a", "need", "g")}


@pytest.mark.parametrize(
    ("written", "literal"),
    [("README.md", "README.md"), ("1.5", 1.5), ("b.x", "b.x"), ("{value: fetch-data.x}", "fetch-data.x")],
)
def test_other_dotted_text_is_a_literal(compiler, written, literal):
    node = compiler.steps(f"nodes: [{{id: fetch-data}}, {{id: a, input: {{x: {written}}}}}]")["a"]
    assert node.work.arguments["with"] == Constant({"x": literal})


def test_a_reference_may_hold_hyphens_and_indexes(compiler):
    node = compiler.steps("nodes: [{id: 1st}, {id: a, input: {x: 1st.all.0.content-type}}]")["a"]
    assert node.work.arguments["with"].entries["x"].path == (
        "steps",
        "1st",
        "output",
        "all",
        0,
        "content-type",
    )


def test_the_order_of_keys_does_not_change_the_digest(compiler):
    sources = [
        f"nodes: [{{id: a}}, {{id: b}}, {{id: c, input: {{{x}}}}}]"
        for x in ("x: a.x, y: b.y", "y: b.y, x: a.x")
    ]
    assert len({digest(compiler.plan(source)) for source in sources}) == 1


def test_states_without_transitions_run_in_the_order_written(compiler):
    nodes = compiler.steps("states: {one: {onEnter: a}, two: {type: dag, nodes: [{id: b}]}}")
    assert [(way.event, way.port) for way in nodes["one"].work.transitions] == [("complete", "two")]
    assert nodes["two"].work.final == End()
    assert (nodes["a"].sets_result, nodes["b"].sets_result) == (True, False)


def test_transitions_to_one_state_share_an_edge(compiler):
    nodes = compiler.steps("""
        states:
          open: {onEnter: tell, transitions: [{event: drop, target: failed}, {after: 1h, target: failed}]}
          failed: {onEnter: tell}
    """)
    assert [edge.port for edge in nodes["open"].edges] == ["failed"]
    assert nodes["failed"].work.final == End("failed")


def test_the_dag_of_a_state_follows_its_hooks_and_may_read_the_visit_before(compiler):
    assert compiler.edges("""
        states:
          writing:
            onEnter: [plan, outline]
            nodes: [{id: draft, input: {notes: review.notes, n: "{{ visits.writing }}"}}, {id: review}]
            edges: [{from: draft, to: review}]
    """) == {("plan", "flow", "outline"), ("outline", "need", "draft"), ("draft", "flow", "review")}


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("nodes: [{id: a, input: {x: b.x}}, {id: b, input: {x: a.x}}]", "cycle: .*a → b → a"),
        ("nodes: [{id: fetch-data}, {id: a, input: {x: fetch-dtaa.x}}]", "unknown_reference: .*'fetch-data'"),
        ("nodes: [{id: a, input: {x: input.x}}]", "unknown_reference: input has no field 'x'"),
        ("nodes: [{id: a, output: {x: $.x}}, {id: b, input: {y: a.y}}]", "unknown_reference: .*no field 'y'"),
        ("{nodes: [{id: build}], edges: [{from: biuld, to: build}]}", "unknown_reference: .*'build'"),
        ("nodes: [{id: a, tpye: condition, branches: []}]", "unknown_key: .*did you mean 'type'"),
        ("nodes: [{id: a, skilId: x}]", "unknown_key: .*did you mean 'skillId'"),
        ("nodes: [{skillId: x}]", "missing_key: .*'id'"),
        ("nodes: [{id: a, type: condition, branches: [{to: b}, {to: b}]}, {id: b}]", "unreachable"),
        ("{name: a, workflow: {nodes: [{id: a}]}}", "unknown_key"),
        ("workflow: {name: a}", "missing_key: .*'nodes' or 'states'"),
        ("{type: machine, states: {a: }}", "invalid_value: .*state-machine"),
        ("{initialState: b, states: {a: }}", "unknown_reference: there is no state 'b'"),
        ("states: {a: {transitions: [{event: x, target: a}]}, "
         "b: {transitions: [{event: x, target: c}]}, c: }",
         "unreachable: .*'b'"),
        ("states: {a: {transitions: [{target: a}]}}", "missing_key: .*'event' or 'after'"),
        ("states: {a: {transitions: [{event: x}, {event: x}]}}", "unreachable: an earlier transition"),
        ("states: {a: {outcome: failed, transitions: [{event: x}]}}", "invalid_value: .*final state"),
        ("states: {a: {onEnter: [null]}}", "missing_key: .*'id' or 'skillId'"),
        ("states: {a: {onExit: {input: {}}, transitions: [{event: x}]}}", "missing_key"),
        ("states: {a: {code: gone}}", "invalid_value: .*outcome: failed"),
        ("states: {a: {transitions: [{event: x, condition: visits.b > 1}]}}", "unknown_reference"),
        ("states: {a: {onEnter: {id: b, output: {ok: boolean}}, "
         "transitions: [{event: auto, condition: result.k}]}}",
         "unknown_reference: .*did you mean 'ok'"),
        ("states: {a: {nodes: [{id: x}]}, b: {nodes: [{id: x}]}}", "duplicate_id"),
    ],
)  # fmt: skip
def test_one_mistake_gives_one_diagnostic(compiler, source, expected):
    compiler.expect(source, expected)


def test_edges_that_multiply_are_refused(compiler):
    left, right = ([f"{side}{number}" for number in range(500)] for side in "ab")
    source = f"{{nodes: {[{'id': id} for id in left + right]}, edges: [{{from: {left}, to: {right}}}]}}"
    compiler.expect(source, "limit: .*200,000 edges")


@pytest.mark.parametrize(
    ("text", "refused"),
    [
        *[
            (text, True)
            for text in ("item", "index", "error.code", "result.n", "steps.first.output", "run.id")
        ],
        *[(text, False) for text in ("items", "error.log", "index.html", "run.sh", "{value: item}", "event")],
    ],
)
def test_text_that_looks_like_a_read_is_refused(compiler, text, refused):
    source = f"states: {{a: {{onEnter: [first, {{id: b, forEach: [1], input: {{x: {text}}}}}]}}}}"
    found = [(each.severity, each.code) for each in compiler(source).diagnostics]
    assert found == [("error", "unknown_reference")] * refused
