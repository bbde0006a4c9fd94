"""Administering members, groups and tokens."""

from collections.abc import Mapping, Sequence
from types import NoneType

import msgspec

from threadwork.client.transport import Family, route
from threadwork.engine.identity_views import Reset, Stranded
from threadwork.engine.views import Invited, MemberView, Page, TokenView


class _Group(msgspec.Struct):
    name: str
    members: list[str]


class Members(Family):
    async def me(self) -> MemberView:
        return await self._api.get("me", MemberView)

    async def all(self) -> list[MemberView]:
        return (await self._api.get("members", Page[MemberView])).items

    async def add(
        self, name: str, *, kind: str = "person", role: str = "member", pubkey: str | None = None
    ) -> MemberView:
        return await self._api.post(
            "members", MemberView, name=name, kind=kind, role=role, pubkey=pubkey, token=False
        )

    async def invite(
        self,
        name: str,
        *,
        kind: str = "person",
        role: str = "member",
        pubkey: str | None = None,
        scopes: Sequence[str] | None = None,
    ) -> Invited:
        return await self._api.post(
            "members", Invited, name=name, kind=kind, role=role, pubkey=pubkey, scopes=scopes
        )

    async def stranded(self, member: str, *, role: str | None = None) -> Stranded:
        return await self._api.get(route("members", member, "stranded"), Stranded, role=role)

    async def set_role(self, member: str, role: str, *, heirs: Mapping[str, str] | None = None) -> MemberView:
        path = route("members", member, "role")
        return await self._api.put(path, MemberView, role=role, heirs=dict(heirs or {}))

    async def remove(self, member: str, *, heirs: Mapping[str, str] | None = None) -> MemberView:
        pairs = [f"{key}:{name}" for key, name in (heirs or {}).items()]
        return await self._api.delete(route("members", member), MemberView, heir=pairs)

    async def reset(self, member: str, *, token: bool = False) -> Reset:
        return await self._api.post(route("members", member, "reset"), Reset, token=token)


class Groups(Family):
    async def all(self) -> dict[str, list[str]]:
        return {group.name: group.members for group in (await self._api.get("groups", Page[_Group])).items}

    async def add(self, name: str, members: Sequence[str]) -> None:
        await self._api.post("groups", NoneType, name=name, members=members)

    async def remove(self, name: str, members: Sequence[str] = ()) -> None:
        await self._api.delete(route("groups", name), NoneType, member=members)


class Tokens(Family):
    async def create(
        self,
        member: str,
        *,
        scopes: Sequence[str] | None = None,
        expires_in_ms: int | None = None,
        label: str = "",
    ) -> TokenView:
        return await self._api.post(
            "tokens", TokenView, member=member, scopes=scopes, expires_in_ms=expires_in_ms, label=label
        )

    async def all(self) -> list[TokenView]:
        return (await self._api.get("tokens", Page[TokenView])).items

    async def revoke(self, token_id: str) -> TokenView:
        return await self._api.delete(route("tokens", token_id), TokenView)
