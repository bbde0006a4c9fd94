from contextlib import nullcontext

from driving import Driver
from features.audit.conftest import files_with  # noqa: F401
from features.audit.test_erasing import INPUT, PLANTED, WHO, tables_with_it

from threadwork import skill
from threadwork.app.config import Agent, Config
from threadwork.features.bridges.pacing import Pacing
from threadwork.features.bridges.platforms.inbound import Command
from threadwork.schemas.bridges import Conversation
from threadwork.testing.world import World


async def test_what_a_bridge_and_a_dialog_hold_goes_too(files_with, monkeypatch):  # noqa: F811
    monkeypatch.setattr(Pacing, "turn", lambda *_: nullcontext())  # The virtual clock stands still.

    @skill("think")
    async def think(**brief):
        return {"text": f"I know {PLANTED}"}

    async with World.open([think], config=Config(agents={"bot": Agent("think")})) as world:
        driver, db = Driver(world, None), world.wiring.db
        session, tables = driver.session, ("deliveries", "bridge_cards", "bridge_unconfirmed", "dialogs")
        # It has no secrets, so its messages wait.
        await session.bridges.add("whatsapp", settings={"phone_number_id": "1", "business_account_id": "2"})
        await session.bridges.link("whatsapp", "@US.1", "general")
        await session.bridges.link_account("whatsapp", "ana", "US.1")
        fields = {name: {"type": "string", "required": True} for name in ("who", "why")}
        gate = {"id": "gate", "action": "request_approval", "from": "ana", "message": WHO, "fields": fields}
        await driver.publish({"id": "ask", "action": "ask", "to": "bot", "text": WHO}, gate, input=INPUT)
        run = await driver.start(who=PLANTED)
        inbox = world.host.chat.inbox(world.wiring.workspaces.chat.directory.all()[0])
        source = {"conversation": Conversation("elsewhere"), "account": "US.1"}
        await inbox.receive(Command(id="1", name="approve", arguments=f"{run} who={PLANTED}", **source))
        assert tables_with_it(db, tables) == [*tables]
        await session.runs.cancel(run)
        await world.settle()
        await session.audit.erase(run)
        assert tables_with_it(db, tables) == files_with(world.wiring.folder, PLANTED) == []
