"""The README's first steps, in the working folder, on the Threadwork that this interpreter has installed.

`.ci/wheel` runs it where pytest is not installed. It approves through the web app's own forms.
"""

import asyncio
import sys
from pathlib import Path

import aiohttp

# Not by PYTHONPATH, where the commands would take folders such as tests/server/mcp for installed extras.
sys.path.insert(0, str(Path(__file__).parents[1]))

from processes import Project, finish, read_until
from surfing import Surfer

import threadwork

LONG_TEXT = "This one is long enough that someone has to approve it."


async def approve(link, run_id):
    origin = link[: link.index("/app/")]
    async with aiohttp.ClientSession(origin, cookie_jar=aiohttp.CookieJar(unsafe=True)) as http:
        surfer = Surfer(http)
        await surfer.sign_in(link)
        page = await surfer.open("inbox")
        assert LONG_TEXT in page.text, page.text

        files = [each.attributes["href"] for each in page.all("link", rel="stylesheet")]
        files += [each.attributes["src"] for each in page.all("script") if "src" in each.attributes]
        assert len(files) >= 2, page.html
        for path in files:
            async with http.get(path) as response:
                assert response.status == 200 and await response.read(), path

        form, button = next((f, b) for f in page.all("form") for b in f.all("button") if b.text == "Approve")
        await surfer.submit(form.attributes["id"], {button.attributes["name"]: button.attributes["value"]})
        assert (await surfer.open(f"runs/{run_id}")).all("svg")


def main():
    assert Path(threadwork.__file__).is_relative_to(sys.prefix), f"not installed: {threadwork.__file__}"
    Project(Path.cwd()).run("init", "demo")
    with Project(Path("demo")) as project:
        assert project.json("run", "workflow.yaml")["output"] == {"words": 3}
        assert "3 passed" in project.run("test").stdout
        run_id = project.json("run", "workflow.yaml", "--input", f"text={LONG_TEXT}", status=3)["id"]

        server = project.start("serve", "--workflows", ".", "--port", 0)
        url = read_until(server.stdout, "Serving on").split()[-1]
        asyncio.run(approve(project.run("sign-in", "--at", url).stdout.strip(), run_id))
        server.terminate()
        finish(server, status=None)
        assert project.json("show", run_id)["status"] == "succeeded"
    print("init, run, test, serve and an approval in the web app all work.")


if __name__ == "__main__":
    main()
