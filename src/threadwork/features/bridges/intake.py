"""An event from a platform, and all that it causes, in one job."""

import re
from collections.abc import Sequence
from functools import partial

from msgspec.structs import replace

from threadwork.access import credentials
from threadwork.compiler.fields import must_be_given
from threadwork.core.records import Actor
from threadwork.errors import NotFoundError, StoreError, ThreadworkError
from threadwork.expr.data import as_text
from threadwork.features.bridges import downloads
from threadwork.features.bridges.accounts import Accounts
from threadwork.features.bridges.cards import BUTTON_COMMANDS
from threadwork.features.bridges.directory import BridgeRecord, Directory
from threadwork.features.bridges.ledger import Ledger
from threadwork.features.bridges.parcels import Parcel
from threadwork.features.bridges.platforms.inbound import (
    Button,
    Command,
    Consent,
    Form,
    Inbound,
    Message,
    Reaction,
)
from threadwork.features.bridges.platforms.outgoing import (
    MAX_QUESTIONS,
    Question,
    Questions,
    Response,
)
from threadwork.features.bridges.relay import Relay
from threadwork.features.bridges.sender import BridgeSender
from threadwork.plan.files import FileValue
from threadwork.plan.types import Field
from threadwork.runtime.outbox.outbox import Outbox
from threadwork.runtime.storage import Storage
from threadwork.schemas.bridges import Conversation, Ref
from threadwork.workflows.chat_commands import (
    FIELD_ERRORS,
    Commands,
    Invocation,
    MissingError,
    hint,
    is_attached,
    refusal,
)
from threadwork.workflows.triggers.triggers import Triggers
from threadwork.workspace.chat_platforms import Caller
from threadwork.workspace.members import Member
from threadwork.workspace.timeline.timeline import Entry

_MAX_MENTIONS = 100


class Intake:
    """It raises only `StoreError`: whatever else goes wrong would go wrong again, so it is acknowledged."""

    def __init__(
        self,
        storage: Storage,
        triggers: Triggers,
        commands: Commands,
        sender: BridgeSender,
        relay: Relay,
        outbox: Outbox,
    ) -> None:
        self._arrival = partial(_Arrival, storage, triggers, commands, sender, relay)
        self._outbox = outbox

    def take(self, record: BridgeRecord, event: Inbound) -> Response:
        try:
            arrival = self._arrival(record.id, event)
        except NotFoundError:
            return Response()
        if not arrival.is_new():
            return Response()
        if isinstance(event, Button | Form):
            return arrival.press(event)
        if isinstance(event, Consent):
            arrival.hand_over(event)
            return Response()
        uploader = arrival.uploader()
        if uploader or self._outbox.has_line(downloads.KIND, record.id, event.conversation.key):
            self._outbox.add(downloads.delivery(record, downloads.Waiting(event, uploader), arrival.channel))
        else:
            arrival.act(event)
        return Response()

    def take_late(
        self, bridge_id: str, event: Message | Command | Reaction, fetched: downloads.Fetched
    ) -> None:
        """One that has waited for its files, or behind another's."""
        try:
            arrival = self._arrival(bridge_id, event)
        except NotFoundError:
            return
        if arrival.is_first_act():
            if fetched.refusals:
                arrival.reply("\n".join(fetched.refusals))
            arrival.act(event, fetched.files)


class _Arrival:
    def __init__(
        self,
        storage: Storage,
        triggers: Triggers,
        commands: Commands,
        sender: BridgeSender,
        relay: Relay,
        bridge_id: str,
        event: Inbound,
    ) -> None:
        self._triggers, self._commands, self._sender, self._relay = triggers, commands, sender, relay
        directory, self._accounts, self._ledger = Directory(storage), Accounts(storage.db), Ledger(storage.db)
        self._record = record = directory.get(bridge_id)
        self._event, self._now, self._where = event, storage.commits.now, event.conversation
        self._workspace = storage.workspaces.known(record.workspace)
        self._link = directory.link_at(record.id, self._where)
        self.channel = self._link.channel if self._link else None
        self._message: Ref | None = getattr(event, "message", None)
        self.caller: Caller | None = None
        if holder := self._accounts.holder(record.id, event.account):
            self.caller = Caller(
                workspace=record.workspace,
                member=holder.member,
                by=holder.issuer.actor(holder.member),
                channel=self.channel,
                bridge=record.id,
                conversation=self._where,
                message=self._message,
                private=self._where.direct,
                prefix=record.platform.command_prefix,
            )
            if not holder.used:
                self._accounts.mark_used(record.id, event.account)
                credentials.take_up(commands.access(self.caller))

    def is_new(self) -> bool:
        """Not a repeat, another event of one message, or the echo of our own."""
        ledger, bridge_id, event = self._ledger, self._record.id, self._event
        if not ledger.is_first(bridge_id, f"event/{event.id}", self._now):
            return False
        if isinstance(event, Message | Command) and event.message is not None:
            name = f"message/{self._where.key}/{event.message.id}"
            if self._event_of(event.message.id) or not ledger.is_first(bridge_id, name, self._now):
                return False
        return True

    def is_first_act(self) -> bool:
        return self._ledger.is_first(self._record.id, f"acted/{self._event.id}", self._now)

    def uploader(self) -> str | None:
        """The member whose its files would be. None if it has none, or nothing could use them."""
        event = self._event
        if not isinstance(event, Message | Command) or not event.files:
            return None
        is_for_us = (
            self._link or self._where.direct or isinstance(event, Command) or Invocation.in_text(event.text)
        )
        return member.id if is_for_us and (member := self._speaker()) else None

    def act(self, event: Message | Command | Reaction, files: Sequence[FileValue] = ()) -> None:
        try:
            self._react(event) if isinstance(event, Reaction) else self._say(event, files)
        except StoreError:
            raise
        except ThreadworkError as error:
            if self.caller is not None and not isinstance(event, Reaction):
                self.reply(refusal(error))

    def _say(self, event: Message | Command, files: Sequence[FileValue]) -> None:
        pinged = self._members_of(event.mentioned if isinstance(event, Message) else ())
        if isinstance(event, Command):
            text, parent = f"/{event.name} {event.arguments}".strip(), None
        else:
            text, parent = _with_names(event.text, pinged), self._event_of(event.reply_to)
        if not (text.strip() or files):
            return
        invocation = Invocation.in_text(text)
        if invocation is not None and invocation.name == "link":
            self.reply(self._identify(invocation.words))  # A code stays out of the timeline.
            return
        if self.caller is None and isinstance(event, Command):
            self.reply(self._not_linked())
            return
        entry = self._post(text, parent, [*pinged.values()], files)
        if self.caller is not None:
            caller = self._placed(self.caller, entry, event.reply_to if isinstance(event, Message) else None)
            if isinstance(event, Command):
                invocation = Invocation.of(event.name, event.arguments)
                invocation.attached = {"": [*files]} if files else {}
                self._commands.obey(caller, invocation)
                return
            if self._commands.hear(caller, text, files):
                return
        if entry is not None:
            self._triggers.offer(self._workspace, entry, self._author(entry))

    def _react(self, event: Reaction) -> None:
        if (member := self._speaker()) and (target := self._event_of(event.target)):
            speaker = self._triggers.speaker(self._workspace, member, self._channel_of(target), target)
            entry = self._workspace.timeline.react(speaker, target, event.emoji, self._now)
            self._triggers.offer(self._workspace, entry, self._author(entry))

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
            fit = len(missing.fields) <= MAX_QUESTIONS and not any(map(is_attached, missing.fields.values()))
            if self._record.platform.capabilities.forms and fit:
                questions = [_question(*each) for each in missing.fields.items()]
                return Response(form=Questions(name.capitalize(), event.data, questions))
            self._commands.ask(self.caller, invocation, missing, self.caller)
            return Response()
        except StoreError:
            raise
        except ThreadworkError as error:
            errors = {error.name: str(error)} if isinstance(error, FIELD_ERRORS) else {}
            return replace(self._in_private(refusal(error)), errors=errors)
        can = self._record.platform.capabilities
        # The card will show it, which is no cause to begin a conversation one to one.
        return Response() if can.edits and not can.private_answers else self._in_private(answer)

    def hand_over(self, consent: Consent) -> None:
        """Only a file of the event that the offer, in this very conversation, is a copy of."""
        timeline, event = self._workspace.timeline, self._event_of(consent.message.id)
        entry = timeline.get(event) if event and timeline.has(event) else None
        if entry is None or not (files := [each for each in entry.event.files if each["id"] == consent.file]):
            self.reply("That file is no longer on offer.")
            return
        parcel = Parcel(
            conversation=self._where, event=event, quoted=consent.message, destination=consent.destination
        )
        self._sender.attach(self._record, parcel, files[:1], entry.channel, entry.run or None)

    def reply(self, text: str) -> None:
        self._sender.say(self._record, self._where, text, self._message)

    def _placed(self, caller: Caller, entry: Entry | None, reply_to: str | None) -> Caller:
        caller = replace(caller, event=entry.event.id if entry else None)
        if reply_to is None:
            return caller
        asked = self._ledger.is_question(self._record.id, self._where, reply_to, caller.member)
        quotes = isinstance(self._event, Message) and self._event.quotes
        return replace(
            caller,
            replies_to=(reply_to, entry.root) if entry and entry.root else (reply_to,),
            in_thread=self._record.platform.capabilities.replies == "threads" and not quotes,
            replies_to_question=asked,
        )

    def _post(
        self, text: str, parent: str | None, pinged: list[Member], files: Sequence[FileValue]
    ) -> Entry | None:
        if self._link is None or (member := self._speaker()) is None:
            return None
        workspace, channel = self._workspace, self._workspace.channels.get(self._link.channel)
        parent = parent if parent and self._channel_of(parent) == channel.id else None
        speaker = self._triggers.speaker(workspace, member, channel.id, parent)
        named = workspace.timeline.compose(channel, [("author", text)])[1]
        readers = [each for each in pinged if workspace.channels.can_read(channel, each)]
        mentions = [*{each.id: each for each in (*named, *readers)}.values()]
        with self._relay.arriving_from((self._record.id, self._where)):
            entry = workspace.timeline.post(
                speaker, channel, text, self._now, mentions=mentions, reply_to=parent, files=files
            )
        if self._message is not None:
            self._ledger.pair(self._record.id, self._where, self._message, entry.event.id, self._now)
        return entry

    def _members_of(self, accounts: tuple[str, ...]) -> dict[str, Member]:
        some = [*dict.fromkeys(accounts)][:_MAX_MENTIONS]
        linked = {account: self._accounts.member(self._record.id, account) for account in some}
        return {account: self._workspace.members.get(member) for account, member in linked.items() if member}

    def _speaker(self) -> Member | None:
        member = self.caller.member if self.caller else self._link.guests if self._link else None
        return self._workspace.members.get(member) if member else None

    def _author(self, entry: Entry) -> Actor:
        if self.caller is not None and self.caller.by is not None:
            return self.caller.by
        return Actor(str(entry.author), issued_by=self._link.issued_by if self._link else "")

    def _event_of(self, message: str | None) -> str | None:
        return message and self._ledger.event_of(self._record.id, self._where, message)

    def _channel_of(self, event_id: str) -> str:
        return self._workspace.timeline.get(event_id).channel

    def _identify(self, words: list[str]) -> str:
        accounts, account = self._accounts, self._event.account
        if not words or not account:
            return f"This conversation is {self._where.key}, and your account is {account or 'hidden'}."
        if (holder := accounts.redeem(self._record.id, words[0], self._now)) is None:
            return "That code is wrong, used or too old."
        accounts.link(self._record.id, account, holder.member, holder.issuer)
        member = self._workspace.members.get(holder.member)
        caller = Caller(workspace=self._workspace.id, member=member.id, by=holder.issuer.actor(member.id))
        access = self._commands.access(caller)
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
            self._sender.say(self._record, Conversation(self._event.account, direct=True), text)
        return Response()


def _with_names(text: str, members: dict[str, Member]) -> str:
    if not members:
        return text
    accounts = "|".join(map(re.escape, sorted(members, key=len, reverse=True)))
    return re.sub(rf"(?<!\w)@({accounts})(?!\w)", lambda found: f"@{members[found[1]].name}", text)


def _question(name: str, field: Field) -> Question:
    choices = ("true", "false") if field.type.kind == "boolean" else field.type.values
    default = "" if field.default is None else as_text(field.default)
    return Question(name, hint(field), must_be_given(field), choices, default)
