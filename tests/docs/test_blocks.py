import re
import shlex
import tomllib

import pytest
from docs.pages import DOCS, PAGES, blocks, place
from surface.snapshots import current

from threadwork.cli.files import catalog_of, compile_source

WORKFLOWS = {
    place(page, block): block.content
    for page in PAGES
    for block in blocks(page, "yaml")
    if re.search(r"(?m)^(steps:|nodes:|states:|workflow:\s*$|apiVersion: loop)", block.content)
}


def check(source):
    return compile_source(source.encode(), DOCS / "example.yaml", catalog_of())


@pytest.mark.parametrize("where", WORKFLOWS)
def test_a_whole_workflow_passes_check(where):
    assert check(WORKFLOWS[where]).diagnostics == []


def test_the_workflows_are_found():
    assert {"README.md", "docs/reference/graph.md", "docs/reference/plan.md"} <= {
        where.split(":")[0] for where in WORKFLOWS
    }


def test_every_toml_block_is_toml():
    found = [block for page in PAGES for block in blocks(page, "toml")]
    assert found and all(tomllib.loads(block.content) for block in found)


def test_every_command_and_option_in_a_shell_block_exists():
    options = {}
    for fact in current("commands"):
        command = re.match(r"threadwork( [a-z][\w-]*)*", fact)[0]
        options.setdefault(command, set()).update(re.findall(r"--[\w-]+", fact))
    lines = [
        (place(page, block), line)
        for page in PAGES
        for block in blocks(page, "sh", "console")
        for line in re.findall(r"(?m)^(?:\$ )?(threadwork [a-z].*?)(?: -- .*| *\\)?$", block.content)
    ]
    assert lines
    for where, line in lines:
        words = shlex.split(re.split(r" (?:&&|\|) ", line)[0], comments=True)
        named = [command for size in (2, 3) if (command := " ".join(words[:size])) in options]
        assert named, f"{where}: no such command: {line}"
        used = {word.partition("=")[0] for word in words if word.startswith("--")}
        assert used <= options[named[-1]] | options["threadwork"], f"{where}: no such option: {line}"
