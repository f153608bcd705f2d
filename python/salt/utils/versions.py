"""Comparing versions."""

from __future__ import annotations

import functools
import re
from typing import Any


@functools.total_ordering
class LooseVersion:
    """Runs of digits compare as numbers, and come before runs of letters."""

    def __init__(self, vstring: Any) -> None:
        self.vstring = str(vstring)
        self.version = [int(it) if it.isdigit() else it for it in re.findall(r"\d+|[a-zA-Z]+", self.vstring)]

    def _key(self) -> list[tuple[bool, Any]]:
        return [(isinstance(part, str), part) for part in self.version]

    def __eq__(self, other: object) -> bool:
        return self._key() == type(self)(other)._key()

    def __lt__(self, other: object) -> bool:
        return self._key() < type(self)(other)._key()

    def __hash__(self) -> int:
        return hash(tuple(self._key()))

    def __str__(self) -> str:
        return self.vstring


def version_cmp(pkg1: Any, pkg2: Any, ignore_epoch: bool = False) -> int:
    a, b = (LooseVersion(str(it).split(":", 1)[-1] if ignore_epoch else it) for it in (pkg1, pkg2))
    return (a > b) - (a < b)


def compare(ver1: Any = "", oper: str = "==", ver2: Any = "", cmp_func: Any = None, ignore_epoch: bool = False) -> bool:
    orders = {"<": [-1], "<=": [-1, 0], "==": [0], ">=": [0, 1], ">": [1], "!=": [-1, 1]}
    return (cmp_func or version_cmp)(ver1, ver2, ignore_epoch=ignore_epoch) in orders.get(oper, [])
