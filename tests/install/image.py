"""Follows the Dockerfile with no container engine: a folder stands for the image's root.

It cannot show what the base image holds, or what runs as another user.
`python tests/install/image.py` runs every step, which installs every extra and takes minutes.
"""

import getpass
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import urllib.request
from contextlib import contextmanager
from pathlib import Path
from string import Template

ROOT = Path(__file__).parents[2]
_IN_THE_IMAGE = re.compile(r"(?<![\w./])/(?=opt/|data\b|source\b|project\b|etc/threadwork|run/secrets)")


class Image:
    """`installed` is the `bin` of an environment that has Threadwork, to stand for what pip installs."""

    def __init__(self, root, installed=None):
        self.root, self.folder, self.installed = root, root, installed
        self.arguments, self.settings = {}, {}
        own = {name: value for name, value in os.environ.items() if not name.startswith("THREADWORK_")}
        self.environment = own | {"PATH": f"{Path(sys.executable).parent}:{os.defpath}"}
        for line in (ROOT / "Dockerfile").read_text().replace("\\\n", "").splitlines():
            if line and not line.startswith("#"):
                self._follow(*self.moved(line).split(" ", 1))

    def moved(self, text):
        return _IN_THE_IMAGE.sub(f"{self.root}/", text)

    @contextmanager
    def serving(self, command=None, environment=None):
        """Yields the address that the server says it listens on, on a free port."""
        words = [*self.settings["ENTRYPOINT"], *(command or self.settings["CMD"]), "--port", "0"]
        environment = self.environment | (environment or {})
        with subprocess.Popen(words, cwd=self.folder, env=environment, stdout=subprocess.PIPE) as server:
            try:
                yield server.stdout.readline().decode().split()[-1]
            finally:
                server.terminate()
        assert server.returncode == 0

    def _follow(self, verb, rest):
        if verb == "ARG":
            self.arguments.update([rest.split("=", 1)])
        elif verb == "ENV":
            self.environment.update(
                Template(each).substitute(self.environment).split("=", 1) for each in shlex.split(rest)
            )
        elif verb == "WORKDIR":
            self.folder = Path(rest)
            self.folder.mkdir(parents=True)
        elif verb == "COPY":
            self._copy(*rest.split())
        elif verb == "RUN":
            self._run(rest)
        elif verb in ("ENTRYPOINT", "CMD"):
            self.settings[verb] = json.loads(rest)
        else:
            assert verb in ("FROM", "USER", "VOLUME", "EXPOSE"), f"{verb} is not followed here"

    def _copy(self, *words):
        *sources, target = words
        if sources[0].startswith("--from"):
            assert sources[1:] == [target] and Path(target).is_dir()
            return
        for source in sources:
            assert f"!{source}" in (ROOT / ".dockerignore").read_text().split()
            if (ROOT / source).is_dir():
                shutil.copytree(
                    ROOT / source, self.folder / target, ignore=shutil.ignore_patterns("__pycache__")
                )
            else:
                shutil.copy(ROOT / source, self.folder / target)

    def _run(self, script):
        if self.installed and "pip install" in script:
            (prefix := self.root / "opt/threadwork").mkdir(parents=True)
            (prefix / "bin").symlink_to(self.installed)
            return
        script = re.sub("useradd [^&]*&&", "", script).replace("-o threadwork", f"-o {getpass.getuser()}")
        subprocess.run(script, shell=True, check=True, cwd=self.folder, env=self.environment | self.arguments)


def answers(url):
    """Whether a server that listens beyond loopback, as a published port needs, is ready."""
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with opener.open(f"{url.replace('0.0.0.0', '127.0.0.1')}/readyz") as answer:
        return url.startswith("http://0.0.0.0:") and answer.status == 200


if __name__ == "__main__":
    os.environ.pop("PYTHONPATH", None)
    # Bytecode would double the files, and a disk mounted with `discard` takes milliseconds to delete each.
    os.environ.update(PIP_COMPILE="false", PIP_QUIET="1")
    with tempfile.TemporaryDirectory() as folder:
        with Image(Path(folder)).serving() as url:
            assert answers(url)
        print(f"The Dockerfile's steps ran, and its command serves. Deleting {folder}", flush=True)
