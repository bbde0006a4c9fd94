"""For `make lint`: the rules of docs/explanation/architecture.md that import-linter cannot state."""

import ast
import re
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

import grimp

SOURCE = Path(__file__).resolve().parents[1] / "src" / "threadwork"
MAX_MODULES_IN_A_FOLDER = 21
_CREATES = re.compile(r"CREATE TABLE (\w+)")
_WRITES = re.compile(r"\b(?:INSERT(?: OR \w+)? INTO|DELETE FROM|(?<!DO )UPDATE) (\w+)")


def import_circles() -> Iterator[str]:
    """Imports under `TYPE_CHECKING`, and those inside functions, count too."""
    graph = grimp.build_graph("threadwork", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    while True:
        try:
            TopologicalSorter(imports).prepare()
            return
        except CycleError as error:
            circle = error.args[1][::-1]
            yield f"an import circle: {' -> '.join(circle)}"
            imports[circle[0]].remove(circle[1])


def tables_with_several_writers() -> Iterator[str]:
    tables = {name for path in SOURCE.rglob("*.sql") for name in _CREATES.findall(path.read_text())}
    writers = defaultdict(list)
    for path in sorted(SOURCE.rglob("*.py")):
        for table in tables & set(_tables_written(ast.parse(path.read_text()))):
            writers[table].append(str(path.relative_to(SOURCE)))
    for table, paths in sorted(writers.items()):
        if len(paths) > 1:
            yield f"the table `{table}` has several writers: {', '.join(paths)}"


def _tables_written(tree: ast.AST) -> Iterator[str]:
    for node in ast.walk(tree):
        match node:
            case ast.Constant(str(text)):
                yield from _WRITES.findall(text)
            case ast.Call(ast.Attribute(attr="append"), [ast.Constant(str(table)), _, _]):
                yield table


def crowded_folders() -> Iterator[str]:
    counts = Counter(path.parent for path in SOURCE.rglob("*.py") if not path.name.startswith("__"))
    for folder, count in sorted(counts.items()):
        if count > MAX_MODULES_IN_A_FOLDER:
            yield f"{folder.relative_to(SOURCE)}/ has {count} modules; group them, or join the small ones"


if __name__ == "__main__":
    sys.exit("\n".join([*import_circles(), *tables_with_several_writers(), *crowded_folders()]) or None)
