"""The `[telemetry]` table of the configuration."""

from importlib.util import find_spec
from typing import Annotated, Literal

import msgspec

from threadwork.errors import missing_extra
from threadwork.skills.base import SettingError


class Telemetry(msgspec.Struct, frozen=True):
    metric_names: bool = False
    """Labels may hold the names of workspaces, workflows, steps and endpoints, for anyone who can scrape."""
    log_format: Literal["text", "json"] = "text"
    otlp_endpoint: Annotated[str, msgspec.Meta(pattern=r"^https?://[^\s/?#]+[^\s?#]*$")] | None = None
    """Of a receiver of OTLP over HTTP. Without one, nothing is traced."""

    def __post_init__(self) -> None:
        if self.otlp_endpoint is not None and not _has("opentelemetry.exporter.otlp.proto.http"):
            raise SettingError("otlp_endpoint", missing_extra("tracing", "otel"))


def _has(module: str) -> bool:
    try:
        return find_spec(module) is not None
    except ModuleNotFoundError:  # Of a package above it.
        return False
