import secrets
import shlex
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
import yaml
from install.image import ROOT, Image, answers


@pytest.fixture
def image(tmp_path):
    return Image(tmp_path, installed=Path(sys.executable).parent)


def test_the_image_has_every_extra_and_serves_on_a_published_port(image):
    project = tomllib.loads((image.root / "source/pyproject.toml").read_text())["project"]
    assert {*image.arguments["EXTRAS"].split(",")} == project["optional-dependencies"].keys() - {"dev"}
    for needed in (project["readme"], "constraints.txt", "src/threadwork/__init__.py"):
        assert (image.root / "source" / needed).is_file(), "the installation would lack it"
    with image.serving() as url:
        assert answers(url)
    assert (image.root / "data/threadwork.db").exists()


def test_a_server_of_the_compose_file_starts_with_its_secret_and_writes_no_key(image):
    """On SQLite, and with no Temporal: `make cluster` runs the same project on both."""
    compose = yaml.safe_load(image.moved((ROOT / "compose.yaml").read_text()))
    server, worker = compose["services"]["server-1"], compose["services"]["worker"]
    files = {image.moved(f"/run/secrets/{name}"): secrets.token_hex(32) for name in server["secrets"]}
    for each in server["configs"]:
        files[each["target"]] = compose["configs"][each["source"]]["content"].partition("[executor]")[0]
    for path, text in files.items():
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        Path(path).write_text(text)
    image.folder.rmdir()
    image.folder.symlink_to(ROOT / server["volumes"][-1].split(":")[0])
    environment = server["environment"] | {"THREADWORK_DATABASE": ""}
    with image.serving(shlex.split(server["command"]), environment) as url:
        _, _, *check = server["healthcheck"]["test"]
        check = [each.replace("8420", url.rpartition(":")[2]) for each in check]
        subprocess.run([sys.executable, *check], check=True, env={})
    assert not (image.root / "data/keys").exists()
    assert not {"secrets", "environment"} & worker.keys()
