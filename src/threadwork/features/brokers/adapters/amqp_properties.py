"""Keeps one message's properties from ending a connection.

AMQP allows any bytes in a short string and any number as a timestamp. pamqp fails the whole frame on those
that it cannot decode, so the message would come again without end. It has no setting for that, and these
take the place of its decoders, in the whole process. They differ only where it would have raised.
"""

from datetime import datetime
from typing import Any

from pamqp import decode


class UnreadableTable(dict[str, Any]):
    """Stands for headers that could not be decoded."""


def _short_string(data: bytes) -> tuple[int, str]:
    end = 1 + data[0]
    return end, data[1:end].decode(errors="backslashreplace")


def _timestamp(data: bytes) -> tuple[int, datetime | int]:
    try:
        return decode.timestamp(data)
    except (ValueError, OverflowError, OSError):  # In microseconds or nanoseconds.
        return 8, int.from_bytes(data[:8])


def _table(data: bytes) -> tuple[int, dict[str, Any]]:
    try:
        return decode.field_table(data)
    except (ValueError, ArithmeticError, RecursionError):
        return 4 + int.from_bytes(data[:4]), UnreadableTable()


decode.METHODS.update(shortstr=_short_string, timestamp=_timestamp, table=_table)
decode.TABLE_MAPPING[b"T"] = _timestamp
