"""What kind of system this is. Sylvite runs on Linux."""

from __future__ import annotations

import platform
import sys


def is_linux() -> bool:
    return sys.platform == "linux"


def is_windows() -> bool:
    return sys.platform == "win32"


def is_darwin() -> bool:
    return sys.platform == "darwin"


def is_sunos() -> bool:
    return sys.platform.startswith("sunos")


def is_freebsd() -> bool:
    return sys.platform.startswith("freebsd")


def is_netbsd() -> bool:
    return sys.platform.startswith("netbsd")


def is_openbsd() -> bool:
    return sys.platform.startswith("openbsd")


def is_aix() -> bool:
    return sys.platform.startswith("aix")


def is_aarch64() -> bool:
    return platform.machine() == "aarch64"


def is_proxy() -> bool:
    world = sys.modules.get("sylvite_worker.world")
    return world is not None and "proxy" in world.files
