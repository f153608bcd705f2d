"""Merging maps."""

from __future__ import annotations

import copy
from collections.abc import Mapping
from typing import Any


def update(dest: Any, upd: Mapping[Any, Any], recursive_update: bool = True, merge_lists: bool = False) -> Any:
    for key, new in upd.items():
        old = dest.get(key) if recursive_update else None
        if isinstance(old, Mapping) and isinstance(new, Mapping):
            new = update(old, new, merge_lists=merge_lists)
        elif merge_lists and isinstance(old, list) and isinstance(new, list):
            new = old + [item for item in new if item not in old]
        dest[key] = new
    return dest


def merge_recurse(obj_a: Any, obj_b: Any, merge_lists: bool = False) -> Any:
    return update(copy.deepcopy(obj_a), obj_b, merge_lists=merge_lists)


def merge(obj_a: Any, obj_b: Any, strategy: str = "smart", renderer: str = "yaml", merge_lists: bool = False) -> Any:
    if strategy not in ("smart", "recurse", "overwrite") or "yamlex" in renderer:
        raise ValueError(f"Sylvite cannot merge by '{strategy}' for {renderer}")
    return {**obj_a, **obj_b} if strategy == "overwrite" else merge_recurse(obj_a, obj_b, merge_lists)
