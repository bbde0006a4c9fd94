import re
from textwrap import dedent

import msgspec
import pytest

from threadwork.actions import signatures
from threadwork.compiler.compilation import compile_workflow
from threadwork.plan.signatures import Catalog
from threadwork.plan.workflow import Plan


class Compiler:
    def __call__(self, source, **known):
        catalog = Catalog(**{"actions": signatures(), **known})
        return compile_workflow(dedent(source).lstrip("\n"), catalog, default_name="file")

    def plan(self, source, **known):
        compilation = self(source, **known)
        assert compilation.diagnostics == []
        assert msgspec.json.decode(msgspec.json.encode(compilation.plan), type=Plan) == compilation.plan
        return compilation.plan

    def steps(self, source, **known):
        """The outermost node of each id."""
        return {node.id: node for node in reversed(self.plan(source, **known).nodes)}

    def edges(self, source):
        nodes = self.plan(source).nodes
        return {(node.id, edge.role, nodes[edge.target].id) for node in nodes for edge in node.edges}

    def expect(self, source, pattern, **known):
        """There is one diagnostic, and its `code: message` matches."""
        found = [f"{each.code}: {each.message}" for each in self(source, **known).diagnostics]
        assert len(found) == 1, found
        assert re.match(pattern, found[0]), found[0]


@pytest.fixture
def compiler():
    return Compiler()
