"""The `[agents.NAME]` tables of the configuration, and the names that are kept for agents' workflows."""

from typing import Any

import msgspec

AGENT_PREFIX = "@"
"""An agent's workflow is named `@NAME`, a name that no file may take."""


class Agent(msgspec.Struct, frozen=True):
    """A member that a skill backs. The limits are written as a step's."""

    skill: str
    arguments: dict[str, Any] | None = None
    """As a step's `with`. By default, those parts of the brief that the skill takes."""
    timeout: str | int | None = None
    retries: int | dict[str, Any] | None = None
    resources: list[str] | dict[str, int] | None = None
    workspace: str | None = None
    """By default, the first."""
