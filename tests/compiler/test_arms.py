"""Edges into a node that branches point to. What then runs is in `core/test_against_a_model.py`."""

import pytest


def dag(edges, inner="{to: load}"):
    pairs = (edge.split(">") for edge in edges.split())
    return f"""
        input: {{new: boolean}}
        nodes:
          - {{id: first}}
          - {{id: outer, type: condition, branches: [{{condition: input.new, to: inner}}, {{to: other}}]}}
          - {{id: inner, type: condition, branches: [{{condition: input.new, to: create}}, {inner}]}}
          - {{id: other}}
          - {{id: create}}
          - {{id: index}}
          - {{id: load}}
        edges: [{", ".join(f"{{from: {source}, to: {target}}}" for source, target in pairs)}]
    """


@pytest.mark.parametrize(
    ("edges", "source", "ports"),
    [
        ("create>load", "create", ["branch 1"]),
        ("create>index index>load", "index", ["branch 1"]),
        ("create>index first>index index>load", "index", ["branch 1"]),
        ("first>load", "first", []),
        ("inner>index index>load", "index", []),
    ],
)
def test_an_edge_rejoins_only_from_another_arm(compiler, edges, source, ports):
    (edge,) = compiler.steps(dag(edges))[source].edges
    assert [port for _, port in edge.arms] == ports


def test_an_edge_within_one_arm_only_orders(compiler):
    (edge,) = compiler.steps(dag("index>load", "{to: [index, load]}"))["index"].edges
    assert edge.arms == ()


@pytest.mark.parametrize(
    ("edges", "reason"),
    [
        ("other>load", "'other' and 'load' never both run"),
        ("other>index index>load", "'index' and 'load' never both run"),
        ("first>outer first>load", "'inner' follows 'first' anyway"),
    ],
)
def test_an_edge_that_can_never_matter_is_warned_of(compiler, edges, reason):
    compiler.expect(dag(edges), f"idle_edge: .*{reason}")
