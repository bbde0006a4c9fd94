"""Members, groups and tokens."""

from typing import Annotated, Literal

import msgspec
from litestar import delete, get, post, put
from litestar.params import FromPath, JSONBody, QueryParameter

from threadwork.engine.identity_views import Reset, Stranded
from threadwork.engine.views import Invited, MemberView, Page, TokenView
from threadwork.server.api.requests import ADMIN, SECRET_ANSWER, ApiRequest, Body

Role = Literal["owner", "admin", "member"]

_CENTURY_MS = 36_525 * 86_400_000


class NewMember(Body):
    name: str
    kind: Literal["person", "agent"] = "person"
    role: Role = "member"
    pubkey: str | None = None
    token: bool = True
    scopes: list[str] | None = None


class NewRole(Body):
    role: Role
    heirs: dict[str, str] = msgspec.field(default_factory=dict)


class NewWayIn(Body):
    token: bool = False


class Group(Body):
    name: str
    members: list[str]


class NewToken(Body):
    member: str | None = None
    scopes: list[str] | None = None
    expires_in_ms: Annotated[int, msgspec.Meta(ge=1, le=_CENTURY_MS)] | None = None
    label: str = ""


@get("/me", summary="The member whose token this is")
async def get_me(request: ApiRequest) -> MemberView:
    return await request.admit().members.me()


@get("/members", summary="List members")
async def list_members(request: ApiRequest) -> Page[MemberView]:
    return Page(await request.admit().members.all())


@post("/members", summary="Add a member, with their first token", opt=ADMIN | SECRET_ANSWER)
async def add_member(request: ApiRequest, data: JSONBody[NewMember]) -> Invited:
    members = request.admit().members
    if data.token:
        return await members.invite(
            data.name, kind=data.kind, role=data.role, pubkey=data.pubkey, scopes=data.scopes
        )
    added = await members.add(data.name, kind=data.kind, role=data.role, pubkey=data.pubkey)
    return Invited(added.id, added.name, added.kind, added.role, added.pubkey, added.revision)


@get("/members/{member:str}/stranded", summary="What a removal, or a new role, would strand", opt=ADMIN)
async def get_stranded(
    request: ApiRequest, member: FromPath[str], role: Annotated[Role | None, QueryParameter()] = None
) -> Stranded:
    return await request.admit().members.stranded(member, role=role)


@put("/members/{member:str}/role", summary="Change a member's role", opt=ADMIN)
async def set_role(request: ApiRequest, member: FromPath[str], data: JSONBody[NewRole]) -> MemberView:
    return await request.admit().members.set_role(member, data.role, heirs=data.heirs)


@delete("/members/{member:str}", summary="Remove a member", status_code=200, opt=ADMIN)
async def remove_member(
    request: ApiRequest,
    member: FromPath[str],
    heirs: Annotated[list[str] | None, QueryParameter(name="heir", description="As ID:MEMBER.")] = None,
) -> MemberView:
    pairs = (each.partition(":") for each in heirs or ())
    return await request.admit().members.remove(member, heirs={key: name for key, _, name in pairs})


@post(
    "/members/{member:str}/reset",
    summary="End all of a member's credentials, and make one",
    opt=ADMIN | SECRET_ANSWER,
)
async def reset_member(request: ApiRequest, member: FromPath[str], data: JSONBody[NewWayIn]) -> Reset:
    return await request.admit().members.reset(member, token=data.token)


@get("/groups", summary="List groups")
async def list_groups(request: ApiRequest) -> Page[Group]:
    return Page([Group(*each) for each in (await request.admit().groups.all()).items()])


@post("/groups", summary="Make a group, or add to it", status_code=204, opt=ADMIN)
async def add_group(request: ApiRequest, data: JSONBody[Group]) -> None:
    await request.admit().groups.add(data.name, data.members)


@delete("/groups/{group:str}", summary="Delete a group, or take the named members out of it", opt=ADMIN)
async def remove_group(
    request: ApiRequest,
    group: FromPath[str],
    members: Annotated[list[str] | None, QueryParameter(name="member")] = None,
) -> None:
    await request.admit().groups.remove(group, members or ())


@get("/tokens", summary="List your tokens or, as an admin, everyone's")
async def list_tokens(request: ApiRequest) -> Page[TokenView]:
    return Page(await request.admit().tokens.all())


@post("/tokens", summary="Make a token, no wider and no longer-lived than this one", opt=SECRET_ANSWER)
async def create_token(request: ApiRequest, data: JSONBody[NewToken]) -> TokenView:
    return await request.admit().tokens.create(
        request.user.member.id if data.member is None else data.member,
        scopes=data.scopes,
        expires_in_ms=data.expires_in_ms,
        label=data.label,
    )


@delete("/tokens/{token:str}", summary="Revoke a token, by its id", status_code=200)
async def revoke_token(request: ApiRequest, token: FromPath[str]) -> TokenView:
    return await request.admit().tokens.revoke(token)


handlers = [
    get_me, list_members, add_member, set_role, remove_member, reset_member, list_groups, add_group,
    get_stranded, remove_group, list_tokens, create_token, revoke_token,
]  # fmt: skip
