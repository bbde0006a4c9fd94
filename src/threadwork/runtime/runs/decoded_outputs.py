"""The large outputs that unfinished runs read last, so that each of a loop's items need not decode them."""

from collections import OrderedDict
from typing import Any

import msgspec

from threadwork.runtime.runs.journal import Journal

_ALWAYS_KEPT = 4
"""Whatever their size."""


class DecodedOutputs:
    def __init__(self, journal: Journal, most_bytes: int) -> None:
        self._journal, self._most_bytes = journal, most_bytes
        self._kept: OrderedDict[tuple[str, str], tuple[Any, int]] = OrderedDict()

    def get(self, run_id: str, blob: str) -> Any:
        key, kept = (run_id, blob), self._kept
        if key in kept:
            kept.move_to_end(key)
            return kept[key][0]
        content = self._journal.blob(run_id, blob)
        kept[key] = msgspec.json.decode(content), len(content)
        while len(kept) > _ALWAYS_KEPT and sum(size for _, size in kept.values()) > self._most_bytes:
            kept.popitem(last=False)
        return kept[key][0]

    def forget(self, run_id: str) -> None:
        if self._kept:
            for key in [key for key in self._kept if key[0] == run_id]:
                del self._kept[key]
