"""Paths and programs."""

from __future__ import annotations

import os
import shutil
from typing import Iterable

islink = os.path.islink
readlink = os.readlink
os_walk = os.walk


def which(exe: str | None = None) -> str | None:
    usual = "/sbin:/bin:/usr/sbin:/usr/bin:/usr/local/sbin:/usr/local/bin"
    return shutil.which(exe, path=":".join(filter(None, [os.environ.get("PATH"), usual]))) if exe else None


def which_bin(exes: Iterable[str]) -> str | None:
    return next(filter(None, map(which, exes)), None)


def join(first: str, *parts: str) -> str:
    """A later part that starts with a slash stays below the earlier ones."""
    return os.path.normpath(os.path.join(first, *(part.lstrip("/") for part in parts)))
