"""Registers exports and erasure on the runtime."""

from threadwork.access.access import Services
from threadwork.features.audit.erasure import Erasure
from threadwork.features.audit.service import AuditService
from threadwork.runtime.hooks import Hooks
from threadwork.runtime.storage import Storage
from threadwork.store.blobs import Blobs
from threadwork.workflows.removal import Removal


def install(storage: Storage, hooks: Hooks, services: Services, removal: Removal, blobs: Blobs) -> None:
    services["audit"] = lambda access: AuditService(
        access, Erasure(storage, hooks, removal, blobs, access.workspace)
    )
