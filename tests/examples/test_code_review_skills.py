import asyncio
import json
import os
import subprocess
from pathlib import Path

import pytest

from threadwork import Context, PermanentError
from threadwork.app.config import load_config

EXAMPLE = Path(__file__).parents[2] / "examples" / "code-review"
ANALYSES = ("structure", "security", "complexity", "style")
# In two parts, so that no scanner takes this file for a leak.
TOKEN = "ghp_" + "a1B2" * 9
PASSWORD = "hunter2" + "hunter2"


@pytest.fixture(scope="module")
def skills():
    return {each.name: each for each in load_config(EXAMPLE / "threadwork.toml").load_skills()}


@pytest.fixture
def review(skills):
    """Calls the skills as the workflow does. The verdict also gets `stored`: every output, as JSON."""
    context = Context(
        effect_id="",
        attempt=1,
        idempotency_key="",
        run_id="",
        input={},
        upstream={},
        secrets=str,
        report=print,
    )

    async def review(folder, revisions="HEAD"):
        arguments = {"repository": str(folder), "revisions": revisions}
        change = await skills["fetch-change"].call(arguments, context)
        calls = (skills[f"review-{name}"].call({"change": change}, context) for name in ANALYSES)
        analyses = dict(zip(ANALYSES, await asyncio.gather(*calls), strict=True))
        verdict = await skills["score-risk"].call({"change": change, "analyses": analyses}, context)
        return verdict | {"stored": json.dumps([change, analyses, verdict])}

    return review


class Repository:
    def __init__(self, folder):
        self.folder = folder
        folder.mkdir()
        self.git("init", "--initial-branch=main")

    def git(self, *arguments):
        identity = ("-c", "user.name=Test", "-c", "user.email=test@example.com")
        env = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
        subprocess.run(
            ["git", *identity, *arguments], cwd=self.folder, env=env, check=True, capture_output=True
        )

    def commit(self, files):
        """A file whose content is None is deleted."""
        for name, content in files.items():
            path = self.folder / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if content is None:
                path.unlink()
            else:
                path.write_bytes(content.encode() if isinstance(content, str) else content)
        self.git("add", "--all")
        self.git("commit", "--allow-empty", "--message=Change")
        return self.folder


@pytest.fixture
def repository(tmp_path):
    return Repository(tmp_path / "shop")


def places(verdict):
    return [(finding["severity"], finding["path"], finding["line"]) for finding in verdict["findings"]]


def branching(count):
    return "def route(x):\n" + "".join(f"    if x == {n}:\n        return {n}\n" for n in range(count))


async def test_old_faults_are_not_blamed_on_a_harmless_change(repository, review):
    old = "import os\nprint(eval(input()), missing)\n" + branching(12)
    repository.commit({"app.py": old})
    verdict = await review(repository.commit({"app.py": old + "    return -1\n"}))
    assert (verdict["risk"], verdict["score"], verdict["findings"]) == ("low", 0, [])
    assert "1 file changed, +1 -0." in verdict["report"]


async def test_the_report_gives_places_and_explains_its_score(repository, review):
    call = "import subprocess\nsubprocess.run(\n    input(),\n{})\n"
    repository.commit({"app.py": call.format("")})
    verdict = await review(repository.commit({"app.py": call.format("    shell=True,\n") + "import os\n"}))
    assert (verdict["risk"], verdict["score"]) == ("high", 52)
    assert "Score 52: 50 for 1 high finding, 2 for 2 low findings." in verdict["report"]
    assert "Security: 1 finding\n- high: app.py:4: `subprocess` call with `shell=True`" in verdict["report"]
    assert "- low: app.py:6: `os` imported but unused (F401)" in verdict["report"]


async def test_a_change_cannot_switch_its_own_review_off(repository, review):
    repository.commit({"app.py": "x = 1\n", ".gitattributes": "* -diff\n"})
    files = {"app.py": "x = 1\neval(input())  # noqa\n", "ruff.toml": 'exclude = ["*"]\n'}
    assert places(await review(repository.commit(files))) == [("high", "app.py", 2)]


async def test_a_credential_is_found_and_never_repeated(repository, review):
    files = {
        ".env": f"DEBUG=1\r\nDB_PASSWORD={PASSWORD}\r\n",
        "app.py": f'print({TOKEN})\npassword = "{PASSWORD}"\nopen("/tmp/{PASSWORD}")\ntoken = "CHANGEME"\n',
        f"{TOKEN}.yaml": f"url: postgres://shop:{PASSWORD}@db/shop\n",
    }
    verdict = await review(repository.commit(files))
    high = [place[1:] for place in places(verdict) if place[0] == "high"]
    assert high == [(".env", 2), ("[credential].yaml", 1), ("app.py", 1), ("app.py", 2)]
    assert TOKEN not in verdict["stored"]
    assert PASSWORD not in verdict["stored"]


@pytest.mark.parametrize(
    ("branches", "expected"), [(9, []), (10, ["Complexity of `route`: 11, up from 3 (limit 10)"])]
)
async def test_complexity_counts_when_it_grows_past_the_limit(repository, review, branches, expected):
    repository.commit({"app.py": branching(2)})
    verdict = await review(repository.commit({"app.py": branching(branches)}))
    assert [finding["message"] for finding in verdict["findings"]] == expected


async def test_structure_finds_what_a_change_broke(repository, review):
    repository.commit({"api.py": "def pay(): pass\ndef moved(): pass\n", "uses.py": "import os\nprint(os)\n"})
    files = {
        "api.py": "from other import moved\nprint(moved)\n",
        "uses.py": "print(os)\n",
        "broken.py": "def f(:\n",
        "main.go": "package main\n" + "<" * 7 + " HEAD\n" + "x\n" * 20,
    }
    verdict = await review(repository.commit(files))
    assert places(verdict) == [
        ("high", "broken.py", 1),
        ("high", "main.go", 2),
        ("medium", "api.py", None),
        ("medium", "main.go", None),
        ("medium", "uses.py", None),
    ]
    for message in ("removed: pay\n", "25 lines of code, and no test", "Undefined name `os`, at line 1"):
        assert message in verdict["report"]


async def test_files_are_read_as_they_are_at_the_end_of_the_range(repository, review):
    repository.commit({"sub/keep.txt": "x\n"})
    repository.commit({"app.py": "eval(input())\n"})
    repository.commit({"app.py": "print(1)\n"})
    (repository.folder / "app.py").write_text("exec(input())\n")
    assert places(await review(repository.folder / "sub", "HEAD~1")) == [("high", "app.py", 1)]
    assert places(await review(repository.folder, "HEAD~2..")) == []


async def test_a_branch_and_its_merge_are_judged_by_what_the_branch_added(repository, review):
    repository.commit({"README": "shop\n"})
    repository.git("checkout", "-b", "feature")
    repository.commit({"feature.py": "eval(input())\n"})
    repository.git("checkout", "main")
    repository.commit({"main.py": "def public(): exec(input())\n"})
    for revisions in ("main..feature", "main...feature"):
        assert places(await review(repository.folder, revisions)) == [("high", "feature.py", 1)]
    repository.git("merge", "--no-edit", "feature")
    verdict = await review(repository.folder, "")
    assert places(verdict) == [("high", "feature.py", 1)]
    assert "This is a merge" in verdict["report"]


async def test_a_shallow_clone_says_what_it_lacks(repository, review, tmp_path):
    repository.commit({"old.txt": "x\n"})
    repository.commit({"new.txt": "y\n"})
    repository.git("clone", "--depth=1", repository.folder.as_uri(), str(tmp_path / "clone"))
    assert "2 files changed, +2 -0. This shallow clone lacks" in (await review(tmp_path / "clone"))["report"]
    with pytest.raises(PermanentError, match="the clone is shallow"):
        await review(tmp_path / "clone", "HEAD~1..HEAD")


async def test_renames_deletions_binaries_and_odd_files_are_reviewed(repository, review):
    faulty = "eval(input())\n" + "print(1)\n" * 10
    repository.commit({"old.py": faulty, "same.py": "exec(input())\n", "gone.txt": "a\nb\n", "link": "x"})
    (repository.folder / "link").unlink()
    (repository.folder / "link").symlink_to("nowhere")
    files = {
        "old.py": None,
        "new.py": faulty + "exec(input())\n",
        "gone.txt": None,
        "same.py": None,
        "moved.py": "exec(input())\n",
        "logo.png": b"\x89PNG\0\xff",
        "fits.txt": "x" * 1_000_000,
        "large.txt": "x" * 1_000_001,
        '-r 名 "a"\n\x1b.py': b"# caf\xe9\r\neval(input())\r\n",
        "empty.py": "",
    }
    assert places(await review(repository.commit(files))) == [
        ("high", '-r 名 "a"\\n\\x1b.py', 2),
        ("high", "new.py", 12),
        ("medium", "large.txt", None),
        ("low", "logo.png", None),
    ]


async def test_an_empty_commit_is_a_low_risk(repository, review):
    assert "low risk\n0 files changed" in (await review(repository.commit({})))["report"]


@pytest.mark.parametrize(
    "revisions", ["nowhere", "HEAD..nowhere", "HEAD^{tree}", "^HEAD", "a\0b", "--all", "--output=x..HEAD"]
)
async def test_a_bad_range_is_permanent_and_never_an_option(repository, review, revisions):
    folder = repository.commit({"README": "shop\n"})
    with pytest.raises(PermanentError, match="is not a commit in"):
        await review(folder, revisions)
    assert sorted(path.name for path in folder.iterdir()) == [".git", "README"]


@pytest.mark.parametrize("name", [".", "absent"])
async def test_a_folder_that_is_no_repository_is_permanent(tmp_path, review, monkeypatch, name):
    monkeypatch.setenv("GIT_CEILING_DIRECTORIES", str(tmp_path.parent))
    with pytest.raises(PermanentError, match=r"cannot read .* as a git repository"):
        await review(tmp_path / name)
