import subprocess
import sys

import pytest

from threadwork.errors import ConfigError

URL = 'url = "http://127.0.0.1:1"\n'
LLM = f'kind = "llm"\n{URL}model = "m"\nprompt = "p"\n'
MCP = 'kind = "mcp"\ntool = "t"\n'

SHOUT = """
from threadwork.skills.base import Settings, Skill

class Shout(Skill):
    def __init__(self, name, mark):
        self.name, self.mark = name, mark

    async def call(self, arguments, context):
        return {"text": arguments["text"].upper() + self.mark}

class ShoutSettings(Settings, frozen=True, kw_only=True):
    mark: str = "!"

    def build(self, name, folder):
        return Shout(name, self.mark)
"""


@pytest.fixture
def distribution(project, monkeypatch):
    project.write("site/threadwork_shout.py", SHOUT)
    info = "site/threadwork_shout-1.0.dist-info"
    project.write(f"{info}/METADATA", "Metadata-Version: 2.1\nName: threadwork-shout\nVersion: 1.0\n")
    project.write(
        f"{info}/entry_points.txt",
        """
        [threadwork.skill_kinds]
        shout = threadwork_shout:ShoutSettings
        broken = threadwork_shout:Absent
        wrong = threadwork_shout:Shout
        http = threadwork_shout:ShoutSettings
        """,
    )
    monkeypatch.syspath_prepend(project.folder / "site")


async def test_another_package_adds_a_kind(rig, distribution):
    await rig.open('kind = "shout"\nmark = "?"')
    assert (await rig.call({"text": "hey"})).output == {"text": "HEY?"}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ('kind = "shuot"', "did you mean 'shout'"),
        ('kind = "broken"', "(threadwork_shout:Absent) cannot be loaded: AttributeError"),
        ('kind = "wrong"', "is not a subclass"),
        ('kind = "http"', "'url' is missing"),
        ('kind = "http"\nurl = "example.com"', ":3: skills.it.url: this is not a URL"),
        (f'kind = "http"\n{URL}headers = {{"a b" = "c"}}', "cannot name a header"),
        (f'kind = "http"\n{URL}callback_base = "here"', ":4: skills.it.callback_base"),
        (f'kind = "dify"\n{URL}api_key = "{{{{ key }}}}"', ":4: skills.it.api_key: in api_key: only secrets"),
        (MCP, "either argv or url"),
        (f'{MCP}{URL}argv = ["a"]', "either argv or url"),
        (f'{MCP}argv = ["a", "{{{{ path }}}}"]', "only secrets can be read here, not 'path'"),
        (f'{LLM}output = {{size = "integre"}}', "did you mean 'integer'"),
        (f'{LLM}output = {{size = {{type = "enum"}}}}', ":6: skills.it.output: "),
    ],
)
def test_a_mistake_is_told_with_its_place(rig, distribution, settings, message):
    with pytest.raises(ConfigError) as refused:
        rig.configure(settings)
    assert message in str(refused.value)


@pytest.mark.parametrize(
    ("settings", "package", "extra"),
    [(LLM, "pydantic_ai", "llm"), (MCP + URL, "mcp", "mcp"), (f'kind = "a2a"\n{URL}', "a2a", "a2a")],
)
def test_a_missing_extra_names_its_install_command(rig, monkeypatch, settings, package, extra):
    monkeypatch.setitem(sys.modules, package, None)
    with pytest.raises(ConfigError, match=rf"pip install 'threadwork\[{extra}\]'"):
        rig.configure(settings)


def test_checking_imports_no_library_of_a_kind(rig, project):
    others = {"a": f'kind = "a2a"\n{URL}', "h": f'kind = "http"\n{URL}', "m": MCP + URL}
    rig.configure(LLM + "".join(f"[skills.{name}]\n{text}" for name, text in others.items()))
    project.write("flow.yaml", "name: f\nsteps: [{id: a, action: run_skill, skill: it}]")
    command = [sys.executable, "-X", "importtime", "-m", "threadwork.cli", "check", "flow.yaml"]
    done = subprocess.run(command, cwd=project.folder, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "msgspec" in imported
    assert not imported & {"a2a", "aiohttp", "mcp", "openai", "pydantic_ai"}
