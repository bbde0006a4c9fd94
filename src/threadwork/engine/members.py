"""Administering members, groups and tokens."""

from collections.abc import Sequence

from msgspec.structs import asdict

from threadwork.engine import revisions
from threadwork.engine.access import Access
from threadwork.engine.views import Invited, MemberView, TokenView, instant, maybe_instant
from threadwork.errors import ForbiddenError, NotFoundError
from threadwork.workspace.members import Member
from threadwork.workspace.tokens import Token


class Members:
    def __init__(self, access: Access) -> None:
        self._access, self._members = access, access.workspace.members

    async def me(self) -> MemberView:
        return self._access.read(lambda: member_view(self._access.member))

    async def all(self) -> list[MemberView]:
        return self._access.read(lambda: [*map(member_view, self._members.all())])

    async def add(
        self, name: str, *, kind: str = "person", role: str = "member", pubkey: str | None = None
    ) -> MemberView:
        return await self._access.write(lambda: member_view(self._add(name, kind, role, pubkey)))

    async def invite(
        self,
        name: str,
        *,
        kind: str = "person",
        role: str = "member",
        pubkey: str | None = None,
        scopes: Sequence[str] | None = None,
    ) -> Invited:
        """Adds a member together with their first token."""
        access = self._access

        def work() -> Invited:
            added, grant = self._add(name, kind, role, pubkey), access.delegate(scopes, None)
            _, secret = access.workspace.tokens.create(
                added, access.now, scopes=grant.scopes, expires_at_ms=grant.expires_at_ms
            )
            return Invited(**asdict(member_view(added)), token=secret)

        return await access.write(work)

    async def set_role(self, member: str, role: str) -> MemberView:
        def work() -> MemberView:
            self._access.require_admin("change roles")
            found = _within_reach(self._access, self._members.find(member))
            return member_view(_within_reach(self._access, self._members.set_role(found, role)))

        return await self._access.write(work)

    async def remove(self, member: str) -> MemberView:
        def work() -> MemberView:
            self._access.require_admin("remove members")
            return member_view(self._members.remove(_within_reach(self._access, self._members.find(member))))

        return await self._access.write(work)

    def _add(self, name: str, kind: str, role: str, pubkey: str | None) -> Member:
        self._access.require_admin("add members")
        added = self._members.add(name, kind=kind, role=role, pubkey=pubkey, now_ms=self._access.now)
        return _within_reach(self._access, added)


class Groups:
    def __init__(self, access: Access) -> None:
        self._access, self._workspace = access, access.workspace

    async def all(self) -> dict[str, list[str]]:
        """The names of each group's members."""
        groups = self._access.read(self._workspace.groups.all)
        return {name: [member.name for member in members] for name, members in groups.items()}

    async def add(self, name: str, members: Sequence[str]) -> None:
        """Creates the group, or adds to it."""
        await self._access.write(lambda: self._workspace.groups.add(name, self._found(members)))

    async def remove(self, name: str, members: Sequence[str] = ()) -> None:
        """Takes these members out. With none, deletes the group."""
        await self._access.write(lambda: self._workspace.groups.remove(name, self._found(members) or None))

    def _found(self, members: Sequence[str]) -> list[Member]:
        self._access.require_admin("change groups")
        return [self._workspace.members.find(member) for member in members]


class Tokens:
    def __init__(self, access: Access) -> None:
        self._access, self._workspace = access, access.workspace

    async def create(
        self,
        member: str,
        *,
        scopes: Sequence[str] | None = None,
        expires_in_ms: int | None = None,
        label: str = "",
    ) -> TokenView:
        def work() -> TokenView:
            now, holder = self._access.now, self._holder(self._workspace.members.find(member))
            grant = self._access.delegate(scopes, None if expires_in_ms is None else now + expires_in_ms)
            made = self._workspace.tokens.create(
                holder, now, scopes=grant.scopes, expires_at_ms=grant.expires_at_ms, label=label
            )
            return self._view(*made)

        return await self._access.write(work)

    async def all(self) -> list[TokenView]:
        """An admin sees everyone's."""
        return self._access.read(lambda: [*map(self._view, self._visible())])

    async def revoke(self, token_id: str) -> TokenView:
        def work() -> TokenView:
            token = next((each for each in self._visible() if each.id == token_id.strip().lower()), None)
            if token is None:
                raise NotFoundError("there is no token with that id")
            self._holder(self._workspace.members.get(token.member))
            return self._view(self._workspace.tokens.revoke(token.id))

        return await self._access.write(work)

    def _visible(self) -> list[Token]:
        member = self._access.member
        return self._workspace.tokens.list(None if member.is_admin else member)

    def _holder(self, member: Member) -> Member:
        if member.id != self._access.member.id:
            self._access.require_admin("manage another member's tokens")
        return _within_reach(self._access, member)

    def _view(self, token: Token, secret: str | None = None) -> TokenView:
        return TokenView(
            token.id,
            self._workspace.members.get(token.member).name,
            sorted(token.scopes),
            token.label,
            instant(token.created_at_ms),
            maybe_instant(token.expires_at_ms),
            token.revoked,
            secret,
        )


def member_view(member: Member) -> MemberView:
    return MemberView(
        member.id, member.name, member.kind, member.role, member.pubkey, revisions.of_member(member)
    )


def _within_reach(access: Access, member: Member) -> Member:
    """Or an admin could make themselves an owner."""
    if member.role == "owner" and access.member.role != "owner":
        raise ForbiddenError("only an owner may make an owner, or act on one")
    return member
