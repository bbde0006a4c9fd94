"""The plans behind the pictures of a workflow: a stored version's, and that of a text being edited."""

from collections.abc import Mapping

from threadwork.access.access import Access
from threadwork.compiler.compilation import Compilation
from threadwork.plan.signatures import Callee
from threadwork.plan.workflow import Plan
from threadwork.workflows import rights


def stored_plan(access: Access, name: str, version: int) -> Plan:
    return access.read(lambda: rights.readable_version(access, rights.visible(access, name), version).plan)


def can_steer(access: Access, name: str) -> bool:
    return access.read(lambda: rights.can_steer(access, rights.visible(access, name)))


def compile_draft(access: Access, source: str, path: str, skills: Mapping[str, Callee] | None) -> Compilation:
    """As `publish` would. Nothing is stored."""
    return access.runtime.publisher.compile(access, source, path, skills, ())[0]
