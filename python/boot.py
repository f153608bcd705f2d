"""What Sylvite has Python run. Its stdin is a socket, whose first line holds the sources of the other files."""

from __future__ import annotations

import json
import os
import socket
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType


class Carried:
    """Imports from those sources, so that nothing has to be installed."""

    def __init__(self, sources: dict[str, str]) -> None:
        self.sources = sources

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        for ending in ("/__init__.py", ".py"):
            origin = name.replace(".", "/") + ending
            if origin in self.sources:
                return ModuleSpec(name, self, origin=origin, is_package=ending != ".py")  # type: ignore[arg-type]
        return None

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        origin = str(module.__spec__ and module.__spec__.origin)
        exec(compile(self.sources[origin], f"<sylvite>/{origin}", "exec"), module.__dict__)


def main() -> None:
    # Neither a module that reads its input nor a program that it starts can reach the socket.
    stream = socket.socket(fileno=os.dup(0)).makefile("rwb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    sys.path[:] = filter(None, sys.path)
    sys.dont_write_bytecode = True
    sys.meta_path.insert(0, Carried(json.loads(stream.readline())))
    from sylvite_worker.tasks import serve

    serve(stream)


main()
