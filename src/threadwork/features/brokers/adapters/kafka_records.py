"""Keeps one record's header names from stopping its partition.

A broker takes any bytes as a name. aiokafka fails the whole batch on one that is not UTF-8, at every fetch,
and has no setting for that. This takes the place of its reader of batches, in the whole process. It differs
only where that would have raised.
"""

from typing import Any

from aiokafka.consumer import fetcher
from aiokafka.record.default_records import _DefaultRecordBatchPy
from aiokafka.record.memory_records import _MemoryRecordsPy


class _LenientBytes(bytearray):
    def __getitem__(self, place: Any) -> Any:
        part = super().__getitem__(place)
        return _LenientBytes(part) if isinstance(place, slice) else part

    def decode(self, encoding: str = "utf-8", errors: str = "backslashreplace") -> str:
        return super().decode(encoding, errors)


class _LenientBatch(_DefaultRecordBatchPy):  # type: ignore[misc]
    _buffer: bytearray

    def _read_msg(self) -> Any:
        if not isinstance(self._buffer, _LenientBytes):  # It is replaced when the batch is decompressed.
            self._buffer = _LenientBytes(self._buffer)
        return super()._read_msg()


class _Records(_MemoryRecordsPy):  # type: ignore[misc]
    def next_batch(self) -> Any:
        raw = self._next_slice
        batch = super().next_batch()
        is_v2 = raw is not None and raw[self.MAGIC_OFFSET] >= 2  # Earlier formats have no headers.
        if is_v2 and batch.validate_crc():
            try:
                for _ in batch:
                    pass
            except UnicodeDecodeError:
                return _LenientBatch(raw)
        return type(batch)(raw) if is_v2 else batch


def install() -> None:
    fetcher.MemoryRecords = _Records
