"""A real model, for `make test-model`. The file's name keeps it out of `make test`."""

import os
import shutil
import socket
import subprocess
from urllib.request import urlopen

import pytest
from processes import wait_for


@pytest.fixture(scope="module")
def url():
    assert shutil.which("llama-server"), "llama.cpp's llama-server is not on PATH"
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = ["llama-server", "--model", os.environ["MODEL"], "--port", str(port), "--ctx-size", "2048"]
    with subprocess.Popen([*command, "--host", "127.0.0.1", "--threads", "1"]) as server:

        def is_ready():
            assert server.poll() is None, "llama-server has stopped"
            try:
                return urlopen(f"http://127.0.0.1:{port}/health").close() is None
            except OSError:
                return False

        try:
            wait_for(is_ready)
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            server.kill()


async def test_a_small_model_gives_a_typed_result(rig, url):
    await rig.open(f"""
        kind = "llm"
        url = "{url}"
        model = "small"
        temperature = 0
        max_output_tokens = 200
        prompt = "Which colour does this sentence name, and is it about an animal? {{{{ sentence }}}}"
        output.colour = {{type = "enum", values = ["red", "green", "blue"], required = true}}
        output.about_an_animal = "boolean"
    """)
    step = await rig.call({"sentence": "The frog is green."})
    assert step.status == "succeeded", step.message
    assert step.output["colour"] in ("red", "green", "blue")
    assert isinstance(step.output["about_an_animal"], bool)
    assert step.tokens.input > 0 and step.tokens.output > 0


@pytest.mark.parametrize("api", ["openai", "anthropic"])
async def test_a_small_model_answers_in_text(rig, url, api):
    await rig.open(f"""
        kind = "llm"
        api = "{api}"
        url = "{url}"
        model = "small"
        temperature = 0
        prompt = "What is the capital of {{{{ country }}}}?"
    """)
    step = await rig.call({"country": "France"})
    assert step.status == "succeeded", step.message
    assert "Paris" in step.output["text"]
