"""The commands that the command line suggests."""

import pytest

from threadwork.cli.common import Common
from threadwork.cli.format import command_line


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://ana:hush@db:5432/tw",
        "postgres://db:5432/tw?password=hush&sslmode=require",
        "postgresql://ana:hush@db/tw?sslpassword=hush",
    ],
)
def test_a_suggested_command_shows_no_password(url, monkeypatch):
    monkeypatch.delenv("THREADWORK_DATABASE", raising=False)
    assert url.replace("hush", "PASSWORD") in command_line(Common(database=url), "runs")
    monkeypatch.setenv("THREADWORK_DATABASE", url)
    assert command_line(Common(database=url), "runs") == 'threadwork runs --database "$THREADWORK_DATABASE"'


def test_a_url_without_a_password_is_suggested_as_it_is():
    url = "postgresql://ana@db:5432/tw"
    assert command_line(Common(database=url), "runs") == f"threadwork runs --database {url}"
