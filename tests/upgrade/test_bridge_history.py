"""A store from before links knew from when their conversation's history may be read."""

from serving import served

from threadwork.schemas.bridges import Conversation


async def test_history_is_read_from_the_last_message_that_crossed(by_release, tmp_path):
    by_release("bridge_history")
    async with served(tmp_path / "data") as server:
        directory = server.host.wiring.workspaces.chat.directory
        (record,) = directory.all()
        assert directory.linked_since(record.id) == {Conversation("1"): 1234, Conversation("2"): None}
