"""Hands the runtime its ports for commands and for what bridges bring in."""

from functools import partial
from typing import TYPE_CHECKING

from threadwork.features.bridges import intake
from threadwork.features.bridges.directory import BridgeRecord
from threadwork.features.bridges.listeners import BridgeInbox
from threadwork.features.bridges.platforms.base import Inbox, WebRequest, WebResponse
from threadwork.net.failures import DeliveryError
from threadwork.service.chat.commands import Commands

if TYPE_CHECKING:
    from threadwork.app.wiring import Runtime


class Chat:
    def __init__(self, runtime: "Runtime") -> None:
        self._runtime, commands = runtime, Commands(runtime)
        self._take = partial(intake.take, runtime, commands)
        runtime.triggers.is_command = commands.on_entry

    def begin_listening(self) -> None:
        self._runtime.bridges.begin_listening(self._take)

    def inbox(self, record: BridgeRecord) -> Inbox:
        return BridgeInbox(self._runtime, record, self._take)

    async def webhook(self, bridge_id: str, request: WebRequest) -> WebResponse:
        bridges = self._runtime.bridges
        record = bridges.directory.get(bridge_id)
        try:
            bridges.connections.context(record)  # A stranger's request is no cause to tell the admins.
            async with bridges.connections.using(record) as bridge:
                return await bridge.webhook(request, self.inbox(record))
        except DeliveryError:
            return WebResponse(503, b"the bridge is not working")
