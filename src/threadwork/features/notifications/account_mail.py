"""Invitations, resets, and word that an address has changed. A member cannot turn these off."""

from uuid import uuid4

import msgspec

from threadwork.errors import StoreError
from threadwork.features.notifications.smtp import Mail, Smtp
from threadwork.net.failures import refusal
from threadwork.runtime.outbox.letters import Delivery
from threadwork.runtime.outbox.outbox import Outbox, Sender
from threadwork.runtime.secrets import SecretStore
from threadwork.runtime.storage import Storage
from threadwork.workspace.members import Member
from threadwork.workspace.sign_ins import LINK_PATH, live_sign_in

_ONCE = "It works once, within seven days. Do not pass it on."


class _Payload(msgspec.Struct, frozen=True):
    to: str
    subject: str
    text: str
    link: bytes | None
    """Its path, sealed: admins can read a dead letter."""


class AccountMail(Sender):
    kind = "account_mail"

    def __init__(self, storage: Storage, secrets: SecretStore, outbox: Outbox, smtp: Smtp) -> None:
        self._storage, self._secrets, self._outbox, self._smtp = storage, secrets, outbox, smtp

    def invitation(self, workspace: str, to: Member, path: str, by: str) -> None:
        name = self._name(workspace)
        how = f"This link signs you in. {_ONCE}" if path.startswith(LINK_PATH) else "Sign in here:"
        self._add(
            workspace,
            to,
            f"You are invited to {name}",
            f"{by} invited you to {name}, as {to.name}. {how}",
            path,
        )

    def reset(self, workspace: str, to: Member, path: str, by: str) -> None:
        name = self._name(workspace)
        how = (
            f"This link is your new way in. {_ONCE}" if path.startswith(LINK_PATH) else "Sign in again here:"
        )
        text = f"{by} reset your account, {to.name}, in {name}. Your sessions and tokens have ended. {how}"
        self._add(workspace, to, f"Your account in {name} was reset", text, path)

    def address_changed(self, workspace: str, to: Member, by: str) -> None:
        name = self._name(workspace)
        text = (
            f"{by} changed the address of {to.name} in {name}, and mail no longer comes to this one."
            " If you did not want that, tell the server's operator at once."
        )
        self._add(workspace, to, f"Your address in {name} was changed", text, None)

    async def send(self, delivery: Delivery, attempt: int) -> None:
        payload, storage = msgspec.convert(delivery.payload, _Payload), self._storage
        text, secret = payload.text, ""
        if payload.link is not None:
            sealer = self._secrets.sealer(delivery.workspace)  # A failure of this read is no bad key.
            try:
                path = sealer.unseal(payload.link, f"mail/{delivery.id}")
            except StoreError as error:
                raise refusal("invalid_key", str(error)) from None
            text += f"\n\n{storage.workspaces.entrances.server_url}{path}"
            if path.startswith(LINK_PATH):
                secret = path.removeprefix(LINK_PATH)
                with storage.runs.reading():
                    if not live_sign_in(storage.db, "link", secret, storage.commits.clock.now()):
                        return  # A newer one has taken its place.
        await self._smtp.send(Mail([payload.to], payload.subject, text), delivery.id, secret=secret)

    def _add(self, workspace: str, to: Member, subject: str, text: str, path: str | None) -> None:
        id = uuid4().hex
        link = None if path is None else self._secrets.sealer(workspace).seal(path, f"mail/{id}")
        payload = msgspec.to_builtins(_Payload(to.email, subject, text, link))
        self._outbox.add(
            Delivery(
                id=id, workspace=workspace, kind=self.kind, endpoint="mail", target=to.id, payload=payload
            )
        )

    def _name(self, workspace: str) -> str:
        name = self._storage.workspaces.known(workspace).name
        return "Threadwork" if name == "default" else name
