"""What a session connects to."""

from pathlib import Path
from typing import NamedTuple, TypeAlias

from threadwork.skills.endpoints import HttpAddress


class ServerCommand(NamedTuple):
    argv: tuple[str, ...]
    env: tuple[tuple[str, str], ...]
    cwd: Path


Target: TypeAlias = ServerCommand | HttpAddress
"""With its secrets filled in. Calls whose secrets differ do not share a session."""
