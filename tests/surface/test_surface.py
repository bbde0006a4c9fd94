from importlib import import_module

import pytest
from surface.snapshots import SURFACES, current, public_names, recorded

REFRESH = "\n    PYTHONPATH=tests .venv/bin/python -m surface.snapshots\n"
PROMISE = f"""\
The public API has lost or changed something. People's programs, scripts and files rely on it, and
docs/reference/compatibility.md promises that whatever was released keeps working.
Keep the old form beside the new one.
If no release had it, or every earlier use still works (a new optional parameter), run:{REFRESH}
"""
ADDITION = f"The public API has grown. Once released, this must keep working. If you mean it, run:{REFRESH}\n"


@pytest.mark.parametrize("name", SURFACES)
def test_the_public_api_is_as_recorded(name):
    before, now = recorded(name), current(name)
    lines = [*(f"- {line}" for line in sorted(before - now)), *(f"+ {line}" for line in sorted(now - before))]
    if lines:
        pytest.fail((PROMISE if before - now else ADDITION) + "\n".join(lines), pytrace=False)


@pytest.mark.parametrize("package", ["threadwork", "threadwork.client"])
def test_the_manual_lists_what_a_package_exports(package):
    assert sorted(public_names()[package]) == sorted(import_module(package).__all__)
