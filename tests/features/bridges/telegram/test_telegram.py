"""What is particular to Telegram."""

from features.bridges.rig import sees


async def test_a_link_that_it_would_refuse_is_text_and_the_others_stay_links(rig):
    fake = await rig.connect("telegram")
    await rig.ana.channels.post(
        "general", "[a](http://grafana/d) [b](https://x.test:99999) [c](https://x.test)"
    )
    message = await sees(fake, fake.bo, "a (http://grafana/d) b (https://x.test:99999) c")
    assert message.marked == ["ana", "c"]


async def test_a_group_that_becomes_a_supergroup_stays_linked(rig):
    fake = await rig.connect("telegram")
    await fake.say(fake.bo, "", migrate_to_chat_id=-1009)
    await fake.say(fake.bo, "still here", chat="-1009")
    await rig.ana.channels.post("general", "good")
    await rig.rest()
    assert await rig.said() == ["still here", "good"]
    assert [each.conversation for each in fake.posted] == ["-1009"]
