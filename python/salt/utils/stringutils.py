"""Between text and bytes."""

from __future__ import annotations

from typing import Any


def to_str(s: Any, encoding: str | None = None, errors: str = "strict") -> str:
    if isinstance(s, (bytes, bytearray)):
        return s.decode(encoding or "utf-8", errors)
    if not isinstance(s, str):
        raise TypeError(f"expected str, bytes, or bytearray not {type(s)}")
    return s


to_unicode = to_str


def to_bytes(s: Any, encoding: str | None = None, errors: str = "strict") -> bytes:
    return bytes(s) if isinstance(s, (bytes, bytearray)) else to_str(s).encode(encoding or "utf-8", errors)


def to_num(text: Any) -> Any:
    for kind in (int, float):
        try:
            return kind(text)
        except ValueError:
            continue
    return text


def to_none(text: Any) -> Any:
    return text if str(text).strip() else None


def dequote(value: str) -> str:
    return value[1:-1] if len(value) > 1 and value[0] == value[-1] and value[0] in "'\"" else value
