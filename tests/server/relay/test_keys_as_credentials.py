import nostr_sdk
import pytest

from threadwork.client import Client
from threadwork.errors import ForbiddenError


async def signs_in(site, keys):
    peer = await site.relay()
    peer.keys = keys
    return (await peer.authenticate())[0]


async def test_signing_in_by_key_is_using_the_account_and_a_reset_ends_the_key(site, keys, cy, here):
    async with Client(site.url, await site.token()) as ana:
        with pytest.raises(ForbiddenError, match="has used their account"):
            await ana.tokens.create("cy")
        token = (await ana.members.reset("cy", token=True)).token
    assert not await signs_in(site, keys)
    assert (await (await site.relay(keys, token=token)).publish(9, "back", here))[0]


async def test_an_unused_key_ends_with_the_member_who_entered_it(site):
    used, unused = nostr_sdk.Keys.generate(), nostr_sdk.Keys.generate()
    async with Client(site.url, (await site.ana.members.invite("dave", role="admin")).token) as dave:
        for name, keys in (("eve", used), ("fay", unused)):
            await dave.members.add(name, pubkey=keys.public_key().to_hex())
    assert await signs_in(site, used)
    await site.ana.members.remove("dave")
    assert [await signs_in(site, keys) for keys in (used, unused)] == [True, False]
