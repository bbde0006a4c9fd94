"""The built-in skill behind `send_email`."""

from functools import partial
from typing import Any

import msgspec

from threadwork.actions.send_email import SKILL, Email
from threadwork.features.notifications.settings import MailSettings
from threadwork.features.notifications.smtp import Mail, Smtp
from threadwork.net.client import HttpClient
from threadwork.net.failures import refusal
from threadwork.net.retries import rejection
from threadwork.net.transport import Request
from threadwork.runtime.storage import Storage
from threadwork.skills.base import Context, PermanentError, Skill
from threadwork.workspace.names import name_key


class EmailSkill(Skill):
    name = SKILL
    capacity = 4
    """Mail servers allow a client few connections."""

    def __init__(
        self, storage: Storage, http: HttpClient, settings: MailSettings | None, smtp: Smtp | None
    ) -> None:
        self._runs, self._workspaces, self._clock = storage.runs, storage.workspaces, storage.commits.clock
        self._commits, self._http, self._smtp = storage.commits, http, smtp
        self._allowed = {*map(name_key, settings.workspaces)} if settings else set()

    async def call(self, arguments: dict[str, Any], context: Context) -> dict[str, Any]:
        if not isinstance(email := arguments.get("email"), Email):
            raise PermanentError("use the action send_email")
        mail = Mail(email.to, email.subject, email.text, email.reply_to)
        if self._http.offline:
            await self._hand_to_transport(email, mail, context)
            return {"message_id": f"<{context.effect_id}@scenario>", "refused": []}
        if self._smtp is None:
            raise refusal("no_mail", "the configuration has no [mail] table")
        if not await self._commits.patiently(partial(self._may_send, email.workspace)):
            raise refusal("no_mail", "this workspace is not among the `workspaces` of [mail]")
        refused = await self._smtp.send(mail, context.effect_id)
        return {"message_id": self._smtp.message_id(context.effect_id), "refused": refused}

    async def _may_send(self, workspace_id: str) -> bool:
        """A further workspace is a tenant, who would write to anyone under the operator's name."""
        with self._runs.reading():
            workspace = self._workspaces.known(workspace_id)
            if not self._allowed:
                return workspace is self._workspaces.first()
        return not self._allowed.isdisjoint((workspace.id, name_key(workspace.name)))

    async def _hand_to_transport(self, email: Email, mail: Mail, context: Context) -> None:
        """In a scenario, which scripts and checks it like the request of a `call_webhook`."""
        with self._runs.reading():
            run = self._runs.find(context.run_id)
            step = run.core.node(run.state.steps[email.step]).id
        request = Request(
            method="POST",
            url=f"mailto:{','.join(mail.to)}",
            headers={"content-type": "application/json"},
            body=msgspec.json.encode(mail),
            id=context.effect_id,
            attempt=context.attempt,
            step=step,
        )
        answer = await self._http.send(request)
        if not 200 <= answer.status < 300:
            raise rejection(answer, self._clock.now())
