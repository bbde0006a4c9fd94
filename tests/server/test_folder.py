import pytest

from threadwork.server.folder import Folder


def saying(text):
    return f"steps: [{{id: say, action: send_message, text: {text}}}]"


def calling(child):
    return f"steps: [{{id: call, action: run_workflow, workflow: {child}}}]"


@pytest.fixture
def publish(server, project):
    """Writes these files and publishes the folder. Returns the active versions, and what was told."""
    told = []
    folder = Folder(project.folder / "flows", server.operator, server.service.skills, told.append)

    async def publish(files):
        told.clear()
        for name, text in files.items():
            project.write(f"flows/{name}", text)
        await folder.publish()
        listed = (await server.operator.workflows.list()).items
        return {each.name: each.active_version for each in listed}, "\n".join(told)

    return publish


async def test_a_parent_follows_its_child_and_other_files_are_left_alone(publish, server):
    files = {"a.yaml": calling("z"), "m.YML": saying("one"), "z.yaml": saying("one"), "z.test.yaml": "cases:"}
    assert (await publish(files))[0] == {"a": 1, "m": 1, "z": 1}
    await publish({"m.YML": saying("two")})
    await server.operator.workflows.rollback("m")
    assert (await publish({"z.yaml": saying("two")}))[0] == {"a": 2, "m": 1, "z": 2}


async def test_a_copy_does_not_take_the_place_of_a_published_file(publish):
    await publish({"b.yaml": f"name: hello\n{saying('one')}"})
    active, told = await publish({"a.yaml": f"name: hello\n{saying('two')}"})
    assert active == {"hello": 1} and "b.yaml has a workflow of the same name" in told


async def test_files_that_call_one_another_are_refused_alone(publish):
    active, told = await publish({"a.yaml": calling("b"), "b.yaml": calling("a"), "c.yaml": saying("one")})
    assert active == {"c": 1} and "these call one another" in told


@pytest.mark.parametrize("restarts", [False, True])
async def test_an_old_copy_does_not_take_the_place_of_a_file_that_is_edited_or_broken(
    server, project, restarts
):
    def new_folder():
        return Folder(project.folder / "flows", server.operator, server.service.skills, told.append)

    async def active_after(name, text):
        project.write(f"flows/{name}", text)
        await (new_folder() if restarts else folder).publish()
        return (await server.operator.workflows.list()).items[0].active_version

    told = []
    folder = new_folder()
    old, new, newer = (f"name: hello\n{saying(text)}" for text in ("one", "two", "three"))
    assert await active_after("first.yaml", old) == 1
    (project.folder / "flows/first.yaml").unlink()
    assert await active_after("hello.yaml", old) == 1
    assert await active_after("hello.yaml", new) == 2
    assert await active_after("hello copy.yaml", old) == 2
    assert await active_after("hello.yaml", "steps: [") == 2
    assert await active_after("hello.yaml", newer) == 3
    assert "hello copy.yaml has a workflow" not in "".join(told)
