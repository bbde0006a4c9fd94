"""What a workflow's pages need beyond its view: a version's plan, and whether to offer its controls."""

from threadwork.access.access import Access
from threadwork.plan.workflow import Plan
from threadwork.workflows import rights


def stored_plan(access: Access, name: str, version: int) -> Plan:
    return access.read(lambda: rights.readable_version(access, rights.visible(access, name), version).plan)


def can_manage(access: Access, name: str) -> bool:
    return access.read(lambda: rights.can_manage(access, rights.visible(access, name)))
