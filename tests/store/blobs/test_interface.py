import re

import msgspec
import pytest

from threadwork.app.config import load_config
from threadwork.errors import ConfigError, StoreError
from threadwork.store.blob_location import BlobLocation


@pytest.fixture(params=["folder", "bucket"])
def blobs(request, tmp_path):
    location = request.getfixturevalue("bucket").location if request.param == "bucket" else BlobLocation()
    return location.open(tmp_path)


def test_a_blob_can_be_put_twice_and_read(blobs):
    for _ in range(2):
        blobs.put("run", "a", b"\0\xff")
    assert blobs.get("run", "a") == b"\0\xff"
    with pytest.raises(StoreError, match=r"cannot read \S+/run/b: "):
        blobs.get("run", "b")


def test_deleting_a_run_spares_one_whose_id_begins_the_same(blobs):
    for run, name in (("run", "a"), ("run", "b"), ("run2", "a")):
        blobs.put(run, name, b"x")
    assert blobs.may_hold("run")
    assert blobs.delete_runs(["run", "never"]) == ["run", "never"]
    assert (blobs.holds("run"), blobs.holds("run2")) == (False, True)


def test_a_copy_is_a_folder_of_runs(blobs, tmp_path):
    blobs.put("run", "a", b"x")
    blobs.copy_to(tmp_path / "copy")
    assert (tmp_path / "copy" / "run" / "a").read_bytes() == b"x"


def test_a_bucket_that_does_not_exist_is_named_in_one_line(bucket, tmp_path):
    blobs = msgspec.structs.replace(bucket.location, url="s3://absent").open(tmp_path)
    with pytest.raises(StoreError, match=r"^cannot write s3://absent/run/a: [^\n]*404[^\n]*$"):
        blobs.put("run", "a", b"x")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('url = "gs://bucket"', ":2: blobs.url: "),
        ('region = "eu-west-1"', ":1: blobs: 'url' is missing"),
        ('endpoint = "https://user:password@host"', ":2: blobs.endpoint: "),
    ],
)
def test_a_mistake_in_the_settings_is_told_with_its_line(tmp_path, line, message):
    (tmp_path / "threadwork.toml").write_text(f"[blobs]\n{line}")
    with pytest.raises(ConfigError, match=re.escape(message)):
        load_config(tmp_path / "threadwork.toml")
