"""What all that is stored for reuse agrees on: where a value may go, and when two calls are the same."""

from hashlib import sha256

import msgspec

from threadwork.runtime.runs.cache import LiveRun
from threadwork.workspace.channels import Channels


def may_flow(channels: Channels, source: str, target: str) -> bool:
    """Whether whoever reads a run in the target, now or later, may read what is from the source."""
    return source == target or channels.get(source).open


def digest_across_runs(run: LiveRun, meaning: object) -> str:
    """Values that differ only in the run's own id are the same."""
    encoded = msgspec.json.encode(meaning, order="sorted")
    return sha256(encoded.replace(run.id.encode(), b"").replace(run.row.root.encode(), b"")).hexdigest()
