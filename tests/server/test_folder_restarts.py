import pytest

from threadwork.server.folder import Folder

PARENT = "steps: [{id: call, action: run_workflow, workflow: child}]"


def saying(text):
    return f"name: child\nsteps: [{{id: say, action: send_message, text: {text}}}]"


@pytest.fixture
def restart(server, project):
    async def restart(**files):
        for name, text in files.items():
            project.write(f"flows/{name}.yaml", text)
        await Folder(project.folder / "flows", server.operator, server.service.skills, print).publish()
        return {each.name: each.active_version for each in (await server.operator.workflows.list()).items}

    return restart


async def test_only_a_file_that_has_changed_is_activated(restart, server):
    workflows = server.operator.workflows
    assert await restart(child=saying("one")) == {"child": 1}
    await workflows.publish(saying("deployed"))
    assert await restart() == {"child": 2}
    assert await restart(child=saying("edited")) == {"child": 3}
    await workflows.rollback("child")
    assert await restart() == {"child": 2}
    await workflows.deactivate("child")
    assert await restart() == {"child": None}


async def test_a_parent_follows_its_child_unless_another_version_of_it_was_deployed(restart, server):
    await restart(child=saying("one"), parent=PARENT)
    assert await restart(child=saying("two")) == {"child": 2, "parent": 2}
    await server.operator.workflows.publish(f"name: parent\ntitle: deployed\n{PARENT}")
    assert await restart(child=saying("three")) == {"child": 3, "parent": 3}


async def test_a_file_that_was_replaced_before_the_folder_was_first_served_stays_replaced(restart, server):
    for text in ("one", "two"):
        await server.operator.workflows.publish(saying(text))
    assert await restart(child=saying("one")) == {"child": 2}


async def test_a_childs_edit_does_not_end_its_parents_canary(restart, server):
    workflows = server.operator.workflows
    await restart(child=saying("one"), parent=PARENT)
    await workflows.publish(f"name: parent\ntitle: on trial\n{PARENT}", activate=False)
    await workflows.canary("parent", version=2, percent=10)
    assert await restart(child=saying("two")) == {"child": 2, "parent": 1}
    await workflows.rollback("parent")
    assert await restart() == {"child": 2, "parent": 3}
