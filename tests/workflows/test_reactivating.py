from workflows.teams import ON_WEBHOOK, say


async def test_a_delivery_is_known_again_after_a_deactivation(team):
    await team.publish(say("x"), trigger=ON_WEBHOOK)
    first = await team.deliver(delivery_id="d1")
    for _ in range(2):
        await team.workflows.deactivate("flow")
        await team.workflows.activate("flow")
        again = await team.deliver(delivery_id="d1")
        assert (again.outcome, again.run_id) == ("replayed", first.run_id)
