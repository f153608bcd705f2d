"""Opening and removing files."""

from __future__ import annotations

import contextlib
import fcntl
import os
import shutil
import tempfile
from typing import IO, Any, Iterator


def fopen(path: Any, mode: str = "r", *args: Any, **kwargs: Any) -> IO[Any]:
    if "b" not in mode:
        kwargs = {"encoding": "utf-8", "newline": "", **kwargs}
    return open(path, mode, *args, **kwargs)


@contextlib.contextmanager
def flopen(path: Any, mode: str = "r", *args: Any, **kwargs: Any) -> Iterator[IO[Any]]:
    """Holds a lock on it, which only readers share."""
    with fopen(path, mode, *args, **kwargs) as file:
        fcntl.flock(file, fcntl.LOCK_EX if set(mode) & set("wa+") else fcntl.LOCK_SH)
        yield file


def mkstemp(*args: Any, close_fd: bool = True, **kwargs: Any) -> Any:
    descriptor, path = tempfile.mkstemp(*args, **kwargs)
    if not close_fd:
        return descriptor, path
    os.close(descriptor)
    return path


def remove(path: str) -> None:
    with contextlib.suppress(FileNotFoundError):
        os.remove(path)


def safe_rm(path: str) -> None:
    with contextlib.suppress(OSError):
        os.remove(path)


def rm_rf(path: str) -> None:
    if os.path.isdir(path) and not os.path.islink(path):
        shutil.rmtree(path)
    else:
        os.remove(path)


@contextlib.contextmanager
def set_umask(mask: int | None) -> Iterator[None]:
    old = None if mask is None else os.umask(mask)
    try:
        yield
    finally:
        if old is not None:
            os.umask(old)
