"""Does what the pages tell their reader to do."""

import re
import shlex

from docs.pages import DOCS, blocks
from processes import Project
from serving import serve

from threadwork import Engine, actions
from threadwork.client import Client

PATIENCE_SECONDS = 30


async def test_the_tutorial(tmp_path):
    with Project(tmp_path) as project:
        for block in blocks(DOCS / "tutorial/first-workflow.md", "sh", "python", "yaml"):
            if block.info != "sh":
                with (project.folder / re.match(r"# (\S+)\n", block.content)[1]).open("a") as file:
                    file.write(block.content)
                continue
            for line in block.content.splitlines():
                match shlex.split(line):
                    case ["cd", folder]:
                        project.folder /= folder
                    case ["threadwork", "serve", *arguments]:
                        server = serve(project, *arguments)
                    case ["threadwork", *arguments]:
                        project.run(*arguments)
                    case _:
                        raise AssertionError(f"this test cannot follow: {line}")

        async with Client(server.url, server.token) as client:
            message = await client.channels.post("general", "ship 1.4")
            (approval,) = (await client.tasks.inbox(wait=PATIENCE_SECONDS)).items
            await client.tasks.decide(approval.id, True)
            assert (await client.runs.get(approval.run, wait=PATIENCE_SECONDS)).status == "succeeded"
            thread = await client.channels.timeline("general", thread=message.id)
        assert "1.4 is out." in [event.content for event in thread.items]
        assert (project.folder / "deployed.txt").read_text() == "1.4\n"


async def test_the_action_of_the_guide_works_by_being_there(tmp_path, monkeypatch, request):
    (block,) = (each for each in blocks(DOCS / "how-to/extending.md", "python") if "ACTION" in each.content)
    (tmp_path / "count_words.py").write_text(block.content)
    monkeypatch.setattr(actions, "__path__", [*actions.__path__, str(tmp_path)])
    actions.actions.cache_clear()
    request.addfinalizer(actions.actions.cache_clear)

    async with Engine.open(tmp_path / "data") as engine:
        published = await engine.publish(
            "output: {words: '{{ steps.count.output.words }}'}\n"
            "steps: [{id: count, action: count_words, text: one two three}]"
        )
        result = await (await engine.start(published.name)).result()
    assert result.output == {"words": 3}
