"""Splitting text."""

from __future__ import annotations

from typing import Iterator


def split(orig: str, sep: str | None = None) -> Iterator[str]:
    return iter(orig.split(sep))
