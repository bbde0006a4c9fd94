"""An event from a platform, and all that it causes, in one job."""

import re
from typing import TYPE_CHECKING

from msgspec.structs import replace

from threadwork.access import credentials
from threadwork.access.access import Access
from threadwork.compiler.fields import must_be_given
from threadwork.core.records import Actor
from threadwork.errors import NotFoundError, StoreError, ThreadworkError
from threadwork.expr.data import as_text
from threadwork.features.bridges.cards import BUTTON_COMMANDS
from threadwork.features.bridges.directory import BridgeRecord
from threadwork.features.bridges.platforms.addresses import Conversation, Ref
from threadwork.features.bridges.platforms.inbound import Button, Command, Form, Inbound, Message, Reaction
from threadwork.features.bridges.platforms.outgoing import (
    MAX_QUESTIONS,
    Outgoing,
    Question,
    Questions,
    Response,
)
from threadwork.features.bridges.platforms.text import Span
from threadwork.features.bridges.sender import Parcel
from threadwork.plan.types import Field
from threadwork.service.chat.arguments import Invocation, MissingError, hint
from threadwork.service.chat.callers import Caller
from threadwork.service.chat.commands import FIELD_ERRORS, Commands, refusal
from threadwork.workspace.members import Member
from threadwork.workspace.timeline.timeline import Entry

if TYPE_CHECKING:
    from threadwork.app.wiring import Runtime


_MAX_MENTIONS = 100
_MENTION = re.compile(r"(?<!\w)@(\w+)")


def take(runtime: "Runtime", commands: Commands, record: BridgeRecord, event: Inbound) -> Response:
    """Raises only `StoreError`: whatever else goes wrong would go wrong again, so it is acknowledged."""
    try:
        arrival = _Arrival(runtime, commands, runtime.bridges.directory.get(record.id), event)
    except NotFoundError:
        return Response()
    if not arrival.is_new():
        return Response()
    if isinstance(event, Button | Form):
        return arrival.press(event)
    try:
        arrival.react(event) if isinstance(event, Reaction) else arrival.say(event)
    except StoreError:
        raise
    except ThreadworkError as error:
        if arrival.caller is not None and not isinstance(event, Reaction):
            arrival.reply(refusal(error))
    return Response()


class _Arrival:
    def __init__(self, runtime: "Runtime", commands: Commands, record: BridgeRecord, event: Inbound) -> None:
        self._runtime, self._commands, self._record, self._event = runtime, commands, record, event
        self._bridges, self._now, self._where = runtime.bridges, runtime.commits.now, event.conversation
        self._workspace = runtime.workspaces.known(record.workspace)
        self._link = self._bridges.directory.link_at(record.id, self._where)
        self._message: Ref | None = getattr(event, "message", None)
        self.caller: Caller | None = None
        if holder := self._bridges.accounts.holder(record.id, event.account):
            self.caller = Caller(
                workspace=record.workspace,
                member=holder.member,
                by=holder.issuer.actor(holder.member),
                channel=self._link.channel if self._link else None,
                bridge=record.id,
                conversation=self._where,
                message=self._message,
                private=self._where.direct,
                prefix=record.platform.command_prefix,
            )
            if not holder.used:
                self._bridges.accounts.mark_used(record.id, event.account)
                credentials.take_up(self.caller.access(runtime))

    def is_new(self) -> bool:
        """Not a repeat, another event of one message, or the echo of our own."""
        ledger, bridge_id, event = self._bridges.ledger, self._record.id, self._event
        if not ledger.is_first(bridge_id, f"event/{event.id}", self._now):
            return False
        if isinstance(event, Message | Command) and event.message is not None:
            name = f"message/{self._where.key}/{event.message.id}"
            if self._event_of(event.message.id) or not ledger.is_first(bridge_id, name, self._now):
                return False
        return True

    def say(self, event: Message | Command) -> None:
        pinged = self._members_of(event.mentioned if isinstance(event, Message) else ())
        if isinstance(event, Command):
            text, parent = f"/{event.name} {event.arguments}".strip(), None
        else:
            text, parent = _with_names(event.text, pinged), self._event_of(event.reply_to)
        invocation = Invocation.in_text(text)
        if invocation is not None and invocation.name == "link":
            self.reply(self._identify(invocation.words))  # A code stays out of the timeline.
            return
        if self.caller is None and isinstance(event, Command):
            self.reply(self._not_linked())
            return
        entry = self._post(text, parent, [*pinged.values()])
        if self.caller is not None:
            caller = self._placed(self.caller, entry, event.reply_to if isinstance(event, Message) else None)
            if isinstance(event, Command):
                self._commands.obey(caller, Invocation.of(event.name, event.arguments))
                return
            if self._commands.hear(caller, text):
                return
        if entry is not None:
            self._runtime.triggers.offer(self._workspace, entry, self._author(entry))

    def react(self, event: Reaction) -> None:
        if (member := self._speaker()) and (target := self._event_of(event.target)):
            speaker = self._runtime.triggers.speaker(
                self._workspace, member, self._channel_of(target), target
            )
            entry = self._workspace.timeline.react(speaker, target, event.emoji, self._now)
            self._runtime.triggers.offer(self._workspace, entry, self._author(entry))

    def press(self, event: Button | Form) -> Response:
        name, _, task = event.data.partition(":")
        if self.caller is None:
            return self._in_private(self._not_linked())
        if name not in BUTTON_COMMANDS:
            return self._in_private("This button is not known.")
        given = event.values if isinstance(event, Form) else {}
        invocation = Invocation(name, [task], dict(given), asks_all=isinstance(event, Button))
        invocation.cleared = [field for field, text in given.items() if not text]
        try:
            answer = self._commands.perform(self.caller, invocation)
        except MissingError as missing:
            if isinstance(event, Form):
                problem = f"{missing.name} is required"
                return replace(self._in_private(problem), errors={str(missing.name): problem})
            if self._record.platform.capabilities.forms and len(missing.fields) <= MAX_QUESTIONS:
                questions = [_question(*each) for each in missing.fields.items()]
                return Response(form=Questions(name.capitalize(), event.data, questions))
            self._commands.ask(self.caller, invocation, missing, self.caller)
            return Response()
        except StoreError:
            raise
        except ThreadworkError as error:
            errors = {error.name: str(error)} if isinstance(error, FIELD_ERRORS) else {}
            return replace(self._in_private(refusal(error)), errors=errors)
        return self._in_private(answer)

    def reply(self, text: str, where: Conversation | None = None) -> None:
        quoted = None if where else self._message
        parcel = Parcel(conversation=where or self._where, message=Outgoing([Span(text)]), quoted=quoted)
        self._bridges.sender.post(self._record, parcel)

    def _placed(self, caller: Caller, entry: Entry | None, reply_to: str | None) -> Caller:
        caller = replace(caller, event=entry.event.id if entry else None)
        if reply_to is None:
            return caller
        asked = self._bridges.ledger.is_question(self._record.id, self._where, reply_to, caller.member)
        return replace(
            caller,
            replies_to=(reply_to, entry.root) if entry and entry.root else (reply_to,),
            in_thread=self._record.platform.capabilities.replies == "threads",
            replies_to_question=asked,
        )

    def _post(self, text: str, parent: str | None, pinged: list[Member]) -> Entry | None:
        if self._link is None or (member := self._speaker()) is None:
            return None
        workspace, channel = self._workspace, self._workspace.channels.get(self._link.channel)
        parent = parent if parent and self._channel_of(parent) == channel.id else None
        speaker = self._runtime.triggers.speaker(workspace, member, channel.id, parent)
        named = workspace.timeline.compose(channel, [("author", text)])[1]
        readers = [each for each in pinged if workspace.channels.can_read(channel, each)]
        mentions = [*{each.id: each for each in (*named, *readers)}.values()]
        with self._bridges.relay.arriving_from((self._record.id, self._where)):
            entry = workspace.timeline.post(
                speaker, channel, text, self._now, mentions=mentions, reply_to=parent
            )
        if self._message is not None:
            self._bridges.ledger.pair(self._record.id, self._where, self._message, entry.event.id, self._now)
        return entry

    def _members_of(self, accounts: tuple[str, ...]) -> dict[str, Member]:
        some = [*dict.fromkeys(accounts)][:_MAX_MENTIONS]
        linked = {account: self._bridges.accounts.member(self._record.id, account) for account in some}
        return {account: self._workspace.members.get(member) for account, member in linked.items() if member}

    def _speaker(self) -> Member | None:
        member = self.caller.member if self.caller else self._link.guests if self._link else None
        return self._workspace.members.get(member) if member else None

    def _author(self, entry: Entry) -> Actor:
        if self.caller is not None and self.caller.by is not None:
            return self.caller.by
        return Actor(str(entry.author), issued_by=self._link.issued_by if self._link else "")

    def _event_of(self, message: str | None) -> str | None:
        return message and self._bridges.ledger.event_of(self._record.id, self._where, message)

    def _channel_of(self, event_id: str) -> str:
        return self._workspace.timeline.get(event_id).channel

    def _identify(self, words: list[str]) -> str:
        accounts, account = self._bridges.accounts, self._event.account
        if not words or not account:
            return f"This conversation is {self._where.key}, and your account is {account or 'hidden'}."
        if (holder := accounts.redeem(self._record.id, words[0], self._now)) is None:
            return "That code is wrong, used or too old."
        accounts.link(self._record.id, account, holder.member, holder.issuer)
        member = self._workspace.members.get(holder.member)
        access = Access(self._runtime, self._workspace, member, operator=False, issuer=holder.issuer)
        access.record("account.linked", member.name, bridge=self._record.name, account=account)
        credentials.take_up(access)
        return f"Your account is now linked to {member.name}."

    def _not_linked(self) -> str:
        return (
            f"Your account is not linked to a member. Get a code with `threadwork bridge code"
            f" {self._record.name}`, and send {self._record.platform.command_prefix}link CODE."
        )

    def _in_private(self, text: str) -> Response:
        if self._record.platform.capabilities.private_answers:
            return Response(text)
        if self._event.account:
            self.reply(text, Conversation(self._event.account, direct=True))
        return Response()


def _with_names(text: str, members: dict[str, Member]) -> str:
    return _MENTION.sub(lambda found: f"@{members[found[1]].name}" if found[1] in members else found[0], text)


def _question(name: str, field: Field) -> Question:
    choices = ("true", "false") if field.type.kind == "boolean" else field.type.values
    default = "" if field.default is None else as_text(field.default)
    return Question(name, hint(field), must_be_given(field), choices, default)
