"""This process's `Bridge` objects. One is made anew when its settings or its secrets change."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from importlib import import_module

from threadwork.errors import missing_extra
from threadwork.features.bridges import platforms
from threadwork.features.bridges.directory import BridgeRecord, Directory
from threadwork.features.bridges.platforms.base import QUOTA_SPENT, REVOKED, Bridge, Context
from threadwork.features.bridges.platforms.caches import Errands
from threadwork.net.failures import DeliveryError
from threadwork.runtime.runs.announcer import Announcer
from threadwork.runtime.secrets import SecretStore
from threadwork.runtime.storage import Storage
from threadwork.skills.base import PermanentError
from threadwork.skills.extras import preload
from threadwork.skills.secrets import Secrets

NOT_SET_UP = "not_set_up"
NEEDS_A_PERSON = (REVOKED, QUOTA_SPENT, NOT_SET_UP)


class Connections:
    def __init__(self, storage: Storage, secrets: SecretStore, announcer: Announcer) -> None:
        self._commits, self._workspaces, self._reading = (
            storage.commits,
            storage.workspaces,
            storage.runs.reading,
        )
        self._directory, self._secret_store, self._announcer = Directory(storage), secrets, announcer
        self._open: dict[str, Bridge] = {}
        self._closing = Errands()

    def context(self, record: BridgeRecord, secrets: Secrets | None = None) -> Context:
        """Raises `DeliveryError` for a secret that is not set."""
        secrets, values = secrets or self._secrets(record), dict(record.settings)
        for name, setting in record.secrets.items():
            try:
                values[setting.name] = secrets.get(name).removeprefix("\ufeff").strip()
            except PermanentError as error:
                if setting.default is None:
                    raise DeliveryError(NOT_SET_UP, str(error), reach="unsent") from None
                values[setting.name] = setting.default
        return Context(values, record.webhook_url, record.api_url, self._commits.clock.now)

    @asynccontextmanager
    async def using(self, record: BridgeRecord) -> AsyncIterator[Bridge]:
        """A `DeliveryError` leaves here without secrets. The admins hear of one that they must fix."""
        secrets = self._secrets(record)
        try:
            yield await self._get(record, self.context(record, secrets))
        except DeliveryError as error:
            error.args = (secrets.scrub(str(error)),)
            if error.reason in NEEDS_A_PERSON:
                self.report(record, str(error))
            raise

    def report(self, record: BridgeRecord, trouble: str | None) -> None:
        self._commits.post(partial(self._report, record, trouble))

    def drop(self, bridge_id: str) -> None:
        if (bridge := self._open.pop(bridge_id, None)) is not None:
            self._closing.start(bridge.close())

    async def close(self) -> None:
        for bridge_id in [*self._open]:
            self.drop(bridge_id)
        await self._closing.finish()

    def _secrets(self, record: BridgeRecord) -> Secrets:
        with self._reading():
            return self._secret_store.for_call(record.workspace)

    async def _get(self, record: BridgeRecord, context: Context) -> Bridge:
        module = f"{platforms.__name__}.{record.platform_name}.bridge"
        if record.id not in self._open:
            if not record.platform.is_installed:
                message = missing_extra("this bridge", record.platform_name)
                raise DeliveryError(NOT_SET_UP, message, reach="unsent")
            await preload(module)
        if record.id not in self._open or self._open[record.id].context != context:
            self.drop(record.id)
            self._open[record.id] = import_module(module).BRIDGE(context)
        return self._open[record.id]

    def _report(self, record: BridgeRecord, trouble: str | None) -> None:
        """Only the first trouble in a row is told."""
        directory = self._directory
        stored = next((each for each in directory.all(record.workspace) if each.id == record.id), None)
        if stored is None or stored.trouble == trouble:
            return
        directory.set_trouble(record.id, trouble)
        if stored.trouble is None:
            workspace = self._workspaces.known(record.workspace)
            text = (
                f"The bridge '{record.name}' does not work: {trouble}. Its messages wait for up to a day."
                f" `threadwork bridge check {record.name}` says more."
            )
            self._announcer.notify(workspace, workspace.members.with_role("admin"), "bridge", text)
