"""Nested data."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any


def is_true(value: Any = None) -> bool:
    try:
        return float(value) > 0
    except (TypeError, ValueError):
        return value.lower() == "true" if isinstance(value, str) else bool(value)


def decode(data: Any, encoding: str | None = None, errors: str = "strict") -> Any:
    if isinstance(data, bytes):
        return data.decode(encoding or "utf-8", errors)
    if isinstance(data, Mapping):
        return {decode(key, encoding, errors): decode(item, encoding, errors) for key, item in data.items()}
    return [decode(item, encoding, errors) for item in data] if isinstance(data, (list, tuple)) else data


def traverse_dict_and_list(data: Any, key: Any, default: Any = None, delimiter: str = ":") -> Any:
    for part in key.split(delimiter) if isinstance(key, str) else key:
        if isinstance(data, list):
            holders = [item for item in data if isinstance(item, Mapping) and part in item]
            data = holders[0] if holders else data
        if not isinstance(data, (Mapping, list)):
            return default
        try:
            data = data[part] if isinstance(data, Mapping) and part in data else data[int(part)]
        except (LookupError, TypeError, ValueError):
            return default
    return data


traverse_dict = traverse_dict_and_list


def compare_dicts(old: Mapping[Any, Any], new: Mapping[Any, Any]) -> dict[Any, dict[str, Any]]:
    changed = (key for key in {**old, **new} if key not in old or key not in new or old[key] != new[key])
    return {key: {"old": old.get(key, ""), "new": new.get(key, "")} for key in changed}


def compare_lists(old: list[Any], new: list[Any]) -> dict[str, list[Any]]:
    sides = {"new": [it for it in new if it not in old], "old": [it for it in old if it not in new]}
    return {side: items for side, items in sides.items() if items}


def repack_dictlist(data: list[Any]) -> dict[Any, Any]:
    """One map from a list of names and of maps with one key."""
    return {key: it for item in data for key, it in (item if isinstance(item, Mapping) else {item: None}).items()}
