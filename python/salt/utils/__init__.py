"""Helpers for modules."""

from __future__ import annotations

import importlib
from types import ModuleType


def __getattr__(name: str) -> ModuleType:
    """In Salt the others have been imported already, and modules count on it."""
    try:
        return importlib.import_module(f"{__name__}.{name}")
    except ImportError:
        raise AttributeError(f"Sylvite has no salt.utils.{name}; `salt_fallback` gives Salt's own") from None
