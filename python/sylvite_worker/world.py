"""The data that every module has as globals. Each dict stays the same object while its content changes."""

from __future__ import annotations

from typing import Any

opts: dict[str, Any] = {}
grains: dict[str, Any] = {}
pillar: dict[str, Any] = {}
context: dict[str, Any] = {}
low: dict[str, Any] = {}

# By kind and then by the name of a module: the files that may hold it, the preferred one first.
files: dict[str, dict[str, list[str]]] = {}


def update(news: dict[str, dict[str, Any]]) -> None:
    for name, known in (("opts", opts), ("grains", grains), ("pillar", pillar)):
        if name in news:
            known.clear()
            known.update(news[name])
    opts.update(grains=grains, pillar=pillar)
