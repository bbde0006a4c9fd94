import os
import subprocess
import sys
from pathlib import Path

import pytest
from upgrade.test_upgrade import released

__all__ = ["released"]


@pytest.fixture
def by_release(released, tmp_path):
    """Has the released code run a script of by_release/, which fills `data`. Returns what it printed."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith("THREADWORK_")}
    environment["PYTHONPATH"] = str(released)

    def run(name):
        script = Path(__file__).parent / "by_release" / f"{name}.py"
        return subprocess.check_output([sys.executable, script], cwd=tmp_path, env=environment, text=True)

    return run
