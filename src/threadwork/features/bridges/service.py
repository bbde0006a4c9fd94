"""Setting up bridges, and linking conversations and accounts."""

import os
import re
from collections.abc import Mapping

from threadwork.access import credentials
from threadwork.access.access import Access
from threadwork.errors import (
    ConflictError,
    ForbiddenError,
    InvalidError,
    NotFoundError,
    did_you_mean,
    missing_extra,
)
from threadwork.features.bridges.accounts import CODE_LIFE_MS
from threadwork.features.bridges.directory import BridgeRecord, Link
from threadwork.features.bridges.platforms import find_platform
from threadwork.features.bridges.platforms.platform import Platform
from threadwork.features.bridges.port import BridgedPlatforms
from threadwork.net.failures import DeliveryError
from threadwork.runtime.secrets import SecretStore
from threadwork.schemas.bridges import BridgeCode, BridgeSetup, BridgeView, Conversation, Finding, LinkView
from threadwork.schemas.views import instant, stamp
from threadwork.skills.base import PermanentError
from threadwork.workflows.rights import own_channel
from threadwork.workspace.members import Member

_NAME = re.compile(r"[a-z][a-z0-9_]{0,31}")
_ID = re.compile(r"@?[!-?A-~][!-~]{0,199}")
_URL = re.compile(r"https?://[^\s/?#@]+[^\s?#]*")


class BridgeService:
    def __init__(self, access: Access, bridges: BridgedPlatforms, secrets: SecretStore) -> None:
        self._access, self._workspace, self._bridges, self._secrets = (
            access,
            access.workspace,
            bridges,
            secrets,
        )

    async def add(
        self,
        platform: str,
        *,
        name: str | None = None,
        settings: dict[str, str] | None = None,
        public_url: str | None = None,
        api_url: str | None = None,
    ) -> BridgeSetup:
        """Adding it again changes what is given, and keeps the rest. It starts once its secrets are set."""
        access, kind = self._access, platform.strip().lower()

        def work() -> BridgeSetup:
            access.require_admin("manage bridges")
            known, called = find_platform(kind), (name or kind).strip().lower()
            if not known.is_installed:
                raise InvalidError(missing_extra(f"a bridge to {known.title}", kind))
            if not _NAME.fullmatch(called):
                raise InvalidError("a bridge's name is a letter and up to 31 letters, digits or underscores")
            # An SDK's requests do not pass the egress guard, and they carry the credentials.
            if api_url is not None and not access.operator:
                raise ForbiddenError("only the operator may change a platform's address")
            fresh = BridgeRecord(os.urandom(12).hex(), self._workspace.id, called, kind, {}, None, None)
            old = next((each for each in self._all() if each.name == called), fresh)
            if old.platform_name != kind:
                raise ConflictError(f"'{called}' is already a bridge to {old.platform.title}")
            given = {key: value.strip() for key, value in (settings or {}).items()}
            chosen = _checked(known, old.settings | given, called)
            urls = _url(public_url, "public") or old.public_url, _url(api_url, "API") or old.api_url
            if known.own_address and urls[1] is None:
                raise InvalidError(f"{known.title} needs an address: give --api-url, {known.own_address}")
            record = BridgeRecord(old.id, old.workspace, called, kind, chosen, *urls)
            self._bridges.directory.save(record)
            access.record("bridge.saved", called, platform=kind)
            setup = known.setup(chosen, record.webhook_url or f"https://YOUR-SERVER{record.path}")
            return BridgeSetup(self._view(record), setup.steps, setup.manifest, self._missing(record))

        return await access.write(work)

    async def all(self) -> list[BridgeView]:
        def read() -> list[BridgeView]:
            self._access.require_admin("manage bridges")
            return [*map(self._view, self._all())]

        return self._access.read(read)

    async def check(self, bridge: str) -> list[Finding]:
        """Asks the platform."""
        record = self._access.read(lambda: self._managed(bridge))
        if missing := self._access.read(lambda: self._missing(record)):
            return [Finding(False, f"the secret {name} is not set: {what}") for name, what in missing.items()]
        try:
            async with self._bridges.connections.using(record) as connection:
                findings = await connection.check()
        except DeliveryError as error:
            return [Finding(False, str(error))]
        if not self._access.read(lambda: self._bridges.directory.links_of(record.id)):
            findings.append(Finding(False, "no conversation is linked to a channel"))
        return findings

    async def remove(self, bridge: str) -> None:
        """With its links and the messages that wait for it. Its secrets stay."""

        def work() -> None:
            record = self._managed(bridge)
            self._bridges.sender.withdraw(record)
            self._bridges.directory.remove(record.id)
            self._access.record("bridge.removed", record.name)

        await self._access.write(work)

    async def link(
        self, bridge: str, conversation: str, channel: str, *, guests: str | None = None
    ) -> BridgeView:
        """Accounts that are not linked speak as the member `guests`, or else are not heard."""

        def work() -> BridgeView:
            record, found = self._managed(bridge), own_channel(self._access, channel)
            if found.direct:
                raise InvalidError("a direct channel cannot be linked; link its members' accounts")
            stand_in, where = (
                None if guests is None else self._stand_in(guests),
                Conversation.parse(_id(conversation)),
            )
            issued_by = self._access.issuer_of(stand_in).issued_by if stand_in else ""
            self._bridges.directory.link(
                Link(record.id, where, found.id, stand_in.id if stand_in else None, issued_by)
            )
            self._access.record(
                "bridge.linked",
                record.name,
                found.id,
                conversation=where.key,
                guests=stand_in.name if stand_in else "",
            )
            return self._view(record)

        return await self._access.write(work)

    async def unlink(self, bridge: str, conversation: str) -> None:
        def work() -> None:
            record, where = self._managed(bridge), Conversation.parse(conversation)
            if (link := self._bridges.directory.link_at(record.id, where)) is None:
                raise NotFoundError(f"the conversation {conversation[:80]!r} is not linked")
            self._bridges.directory.unlink(record.id, where)
            self._access.record("bridge.unlinked", record.name, link.channel, conversation=where.key)

        await self._access.write(work)

    async def link_account(self, bridge: str, member: str, account: str) -> BridgeView:
        def work() -> BridgeView:
            record, found = self._managed(bridge), self._impersonated(member)
            access, accounts, named = self._access, self._bridges.accounts, _id(account).removeprefix("@")
            issuer = credentials.issuer_for(access, found)
            if not access.operator and accounts.member(record.id, named) not in (None, found.id):
                raise ConflictError("that account is linked to another member; unlink it first")
            accounts.link(record.id, named, found.id, issuer)
            access.record("account.linked", found.name, bridge=record.name, account=named)
            return self._view(record)

        return await self._access.write(work)

    async def unlink_account(self, bridge: str, member: str) -> None:
        def work() -> None:
            found = self._workspace.members.find(member)
            record = self._named(bridge) if found.id == self._access.member.id else self._managed(bridge)
            if not self._bridges.accounts.unlink(record.id, found.id):
                raise NotFoundError(f"{found.name} has no account on '{record.name}'")
            self._access.record("account.unlinked", found.name, bridge=record.name)

        await self._access.write(work)

    async def code(self, bridge: str) -> BridgeCode:
        """Whichever account sends it to the bot becomes the caller's."""
        access = self._access

        def work() -> BridgeCode:
            record = self._named(bridge)
            code = self._bridges.accounts.issue_code(
                record.id, access.member.id, access.issuer_of(access.member), access.now
            )
            return BridgeCode(
                f"{record.platform.command_prefix}link {code}", instant(access.now + CODE_LIFE_MS)
            )

        return await access.write(work)

    def _all(self) -> list[BridgeRecord]:
        return self._bridges.directory.all(self._workspace.id)

    def _named(self, name: str) -> BridgeRecord:
        return self._bridges.directory.find(self._workspace.id, name)

    def _managed(self, name: str) -> BridgeRecord:
        self._access.require_admin("manage bridges")
        return self._named(name)

    def _impersonated(self, reference: str) -> Member:
        member = self._workspace.members.find(reference)
        if member.role == "owner" and self._access.member.role != "owner":
            raise ForbiddenError("only an owner may let an account speak as an owner")
        return member

    def _stand_in(self, reference: str) -> Member:
        access, member = self._access, self._impersonated(reference)
        is_taken = member.kind == "person" and self._workspace.members.has_used(member)
        if is_taken and member.id != access.member.id and not access.operator:
            raise ForbiddenError(
                f"{member.name} has used their account, so guests may not speak as them;"
                " add a member for guests"
            )
        return member

    def _missing(self, record: BridgeRecord) -> dict[str, str]:
        look_up, missing = self._secrets.look_up(record.workspace), {}
        for name, setting in record.secrets.items():
            try:
                look_up(name)
            except PermanentError:
                if setting.default is None:
                    missing[name] = setting.description
        return missing

    def _view(self, record: BridgeRecord) -> BridgeView:
        members, links = self._workspace.members, []
        for link in self._bridges.directory.links_of(record.id):
            channel = self._workspace.channels.get(link.channel)
            shown = channel.name if self._access.can_read(channel) else "(closed)"
            links.append(
                LinkView(link.conversation.key, shown, link.guests and members.get(link.guests).name)
            )
        accounts = self._bridges.accounts.of_bridge(record.id)
        names = {account: members.get(member).name for account, member in accounts.items()}
        return BridgeView(
            record.name,
            record.platform_name,
            record.settings,
            record.path,
            record.trouble,
            links,
            names,
            _revision(self._bridges, record),
        )


def _checked(platform: Platform, given: Mapping[str, str], bridge: str) -> dict[str, str]:
    known = {setting.name: setting for setting in platform.settings}
    for name, value in given.items():
        if name not in known:
            hint = did_you_mean(name[:80], known) or f" (known: {', '.join(known)})"
            raise InvalidError(f"{platform.title} has no setting {name[:80]!r}{hint}")
        if known[name].secret:
            raise InvalidError(f"{name} is a secret; set it with `threadwork secret set {bridge}_{name}`")
        if known[name].choices and value not in known[name].choices:
            raise InvalidError(f"{name} is one of {', '.join(known[name].choices)}, not {value[:80]!r}")
    plain = [setting for setting in platform.settings if not setting.secret]
    chosen = {each.name: each.default for each in plain if each.default is not None} | dict(given)
    if lacking := [each for each in plain if each.name not in chosen and each.applies(chosen)]:
        listed = " ".join(f"{each.name}: {each.description}" for each in lacking)
        raise InvalidError(f"{platform.title} needs settings, each given with --set NAME=VALUE. {listed}")
    return chosen


def _url(text: str | None, noun: str) -> str | None:
    if text is not None and not _URL.fullmatch(text):
        raise InvalidError(f"the {noun} address is an http or https URL, with no query and no password")
    return text and text.rstrip("/")


def _id(text: str) -> str:
    if not _ID.fullmatch(text.strip()) or text.strip().startswith("#"):
        raise InvalidError(f"{text[:80]!r} is not an id; send the bot the command `link`, and it tells you")
    return text.strip()


def present_revision(bridges: BridgedPlatforms, access: Access, name: str) -> tuple[str, str]:
    access.require_admin("manage bridges")
    record = bridges.directory.find(access.workspace.id, name)
    return _revision(bridges, record), f"the bridge {record.name}"


def _revision(bridges: BridgedPlatforms, record: BridgeRecord) -> str:
    links = sorted(
        (each.conversation.key, each.channel, each.guests or "")
        for each in bridges.directory.links_of(record.id)
    )
    accounts = sorted(bridges.accounts.of_bridge(record.id).items())
    return stamp("bridge", record.name, (record.id, links, accounts))
