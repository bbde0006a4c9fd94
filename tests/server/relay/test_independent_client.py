"""nostr-sdk's own client, which shares no code with the relay."""

import asyncio
from datetime import timedelta

import nostr_sdk as sdk
from live import ECHO


async def test_it_signs_in_triggers_a_workflow_and_verifies_the_reply(site, keys, here):
    await site.ana.workflows.publish(ECHO)
    response = await site.get("/", headers={"Accept": "application/nostr+json"})
    workspace_key = sdk.PublicKey.parse(
        sdk.RelayInformationDocument.from_json(await response.text()).self_pubkey()
    )

    sdk.uniffi_set_event_loop(asyncio.get_running_loop())  # Its own threads call the signer.
    client = sdk.ClientBuilder().authenticator(sdk.SignerAuthenticator(keys)).build()
    try:
        notifications = client.notifications()
        await client.add_relay(sdk.RelayUrl.parse(site.socket_url))
        await client.try_connect(timedelta(seconds=30))
        wanted = sdk.Filter.from_json(f'{{"#h": ["{site.general}"], "kinds": [9, 46001, 46005]}}')
        await client.subscribe(sdk.ReqTarget.auto([wanted]))
        message = sdk.EventBuilder(sdk.Kind(9), "支付 is down").tags([sdk.Tag.parse(here)]).finalize(keys)
        sent = await client.send_event(message)
        assert sent.success and not sent.failed

        heard = {}
        while len(heard) < 3:
            notification = await notifications.next()
            if notification.is_new_event() and notification.event.id() != message.id():
                heard[notification.event.kind().as_u16()] = notification.event
    finally:
        await client.shutdown()
        sdk.uniffi_set_event_loop(None)

    assert all(event.verify() and event.author() == workspace_key for event in heard.values())
    assert heard[9].content() == "heard 支付 is down"
    tags = [tag.to_vec() for tag in heard[9].tags()]
    assert ["e", message.id().to_hex(), "", "reply"] in tags and ["buzz:workflow", "true"] in tags
    assert ["p", (await site.ana.members.me()).pubkey, "", "owner"] in tags
    assert await site.texts() == ["支付 is down", "heard 支付 is down"]
