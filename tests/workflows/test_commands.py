import json

import pytest
from processes import Project
from serving import serve

GREET = """
name: greet
vars: {release: "1.0"}
steps:
  - {id: say, action: send_message, text: "%s {{ vars.release }}"}
"""


@pytest.fixture
def project(tmp_path):
    with Project(tmp_path) as project:
        project.write("one.yaml", GREET % "one")
        project.write("two.yaml", GREET % "two")
        yield project


def test_a_workflows_life_on_the_data_folder(project):
    published = project.run("publish", "one.yaml")
    assert "version 1, which is not active" in published.stdout
    assert "threadwork activate greet 1" in published.stderr
    (binding,) = project.json("activate", "greet", "--var", "release=1.10")["bindings"]
    assert (binding["version"], binding["vars"]) == (1, {"release": "1.10"})
    assert project.run("workflows").stdout.splitlines()[1].split() == [
        "greet",
        "1",
        "1",
        "-",
        "general",
        "ana",
    ]
    assert "--yes" in project.run("delete", "greet", status=2).stderr
    assert "has no unit" in project.run("prune", "--older-than", "30", status=2).stderr
    project.write("threadwork.toml", '[retention]\nruns = "30d"')
    assert project.json("prune") == {"runs": 0, "held": 0, "dry_run": False}


def test_a_workflows_life_on_a_server_and_a_backup_beside_it(project):
    server = serve(project)
    remote = ("--url", server.url, "--token", server.token)
    project.run(*remote, "publish", "one.yaml", "--activate")
    project.run(*remote, "publish", "two.yaml")
    assert "version 2 takes 10%" in project.run(*remote, "activate", "greet", "--canary", 10).stdout
    assert "canary: version 2, no run has" in project.run(*remote, "workflows", "greet").stdout
    assert project.json(*remote, "rollback", "greet")["bindings"][0]["canary"] is None
    assert project.json(*remote, "pause", "greet")["paused"]

    backed_up = project.run("backup", "copy", "--json")
    assert json.loads(backed_up.stdout)["keys"] in backed_up.stderr
    assert project.json("--data", "copy", "workflows", "greet")["paused"]

    assert not project.json(*remote, "unpause", "greet")["paused"]
    assert "no member" in project.run(*remote, "transfer", "greet", "nobody", status=1).stderr
    assert project.json(*remote, "prune", "--older-than", "1d", "--dry-run")["dry_run"]
    assert project.json(*remote, "delete", "greet", "--yes") == {"name": "greet", "runs": 0}
