"""Compiles a file that the command line names, with no store."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from threadwork.actions import signatures
from threadwork.cli.reading import read_file
from threadwork.formats.compiler import Compilation, compile_workflow
from threadwork.formats.diagnostics import CheckError
from threadwork.plan.signatures import Catalog
from threadwork.plan.workflow import Plan
from threadwork.skills.loading import Signatures

if TYPE_CHECKING:
    from threadwork.engine.config import Config
    from threadwork.skills.base import Skill


def catalog_of(config: "Config | None" = None, skills: "Sequence[Skill] | None" = None) -> Catalog:
    """Skills are checked if they are given, and resources and queues if some are configured."""
    return Catalog(
        signatures(),
        skills=None if skills is None else Signatures(skills),
        resources=config.resources if config and config.resources else None,
        queues=config.queues if config and config.queues else None,
    )


def file_label(path: Path) -> str:
    """A file's name need not be UTF-8, and JSON and the store must be."""
    return "stdin" if str(path) == "-" else str(path).encode(errors="replace").decode()


def compile_file(path: Path, catalog: Catalog) -> Compilation:
    return compile_source(read_file(path), path, catalog)


def compile_source(source: bytes, path: Path, catalog: Catalog) -> Compilation:
    return compile_workflow(source, catalog, default_name=Path(file_label(path)).stem)


def plan_of(compiled: Compilation, path: Path) -> Plan:
    """Publishing knows the children's types, and has the last word on the numbers that are given to them."""
    if compiled.outline is None:
        raise CheckError(compiled.diagnostics, file_label(path), compiled.source)
    return compiled.outline
