"""Finds a function by name: in the user's files, then in Sylvite, then in Salt. A file is run at its first use."""

from __future__ import annotations

import importlib.util
import inspect
import logging
import os
import sys
from collections.abc import Iterator, Mapping
from types import ModuleType
from typing import Any

from . import fallback, native, world
from .native import Function

log = logging.getLogger(__name__)


class Loaded:
    """What came of one file."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.functions: dict[str, Function] = {}
        self.refusal: str | None = None


class Loader(Mapping):  # type: ignore[type-arg]
    """All functions of one kind, as `__salt__` and `__states__` are."""

    def __init__(self, kind: str) -> None:
        self.kind = kind
        self._loaded: dict[str, Loaded] = {}
        self._replaced: dict[str, Function] = {}

    def load(self, path: str) -> Loaded:
        if path not in self._loaded:
            # It is known before it runs, since its `__virtual__` may look for its own functions.
            stem = os.path.basename(path[: -len("/__init__.py")] if path.endswith("/__init__.py") else path[:-3])
            loaded = self._loaded[path] = Loaded(stem)
            try:
                self._run(path, loaded)
            except (Exception, SystemExit) as error:
                loaded.refusal = f"{path} cannot be loaded: {_brief(error, path)}"
                log.error("%s", loaded.refusal)
        return self._loaded[path]

    def _run(self, path: str, loaded: Loaded) -> None:
        spec = importlib.util.spec_from_file_location(f"salt.loaded.ext.{self.kind}.{loaded.name}", path)
        if spec is None or spec.loader is None:
            raise ImportError("it is not a Python file")
        module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
        vars(module).update(dunders(self.kind))
        spec.loader.exec_module(module)
        vars(module).update(dunders(self.kind, vars(module)))
        if inspect.isfunction(vars(module).get("__init__")):
            vars(module)["__init__"](world.opts)
        verdict = module.__virtual__() if hasattr(module, "__virtual__") else loaded.name
        verdict, why = (verdict + (None,))[:2] if isinstance(verdict, tuple) else (verdict, None)
        if not verdict:
            loaded.refusal = f"'{loaded.name}' __virtual__ returned False" + (f": {why}" if why else "")
            return
        loaded.name = verdict if isinstance(verdict, str) else getattr(module, "__virtualname__", loaded.name)
        loaded.functions = _public(module)

    def files_of(self, module: str) -> list[Loaded]:
        return [self.load(path) for path in world.files.get(self.kind, {}).get(module, [])]

    def own(self, name: str) -> Function | None:
        module, _, function = name.partition(".")
        found = (it.functions.get(function) for it in self.files_of(module) if it.name == module)
        return next(filter(None, found), None)

    def __getitem__(self, name: str) -> Function:
        found = self._replaced.get(name) or self.own(name)
        if found is None and self.kind in (role(), "states"):
            found = native.find(self.kind, name)
        found = found or fallback.find(self.kind, name)
        if found is None:
            raise KeyError(name)
        return found

    def __setitem__(self, name: str, function: Function) -> None:
        self._replaced[name] = function

    def __iter__(self) -> Iterator[str]:
        files = [it for module in world.files.get(self.kind, {}) for it in self.files_of(module)]
        names = {f"{it.name}.{function}" for it in files for function in it.functions}
        return iter(sorted(names | (native.names(self.kind) if self.kind in (role(), "states") else set())))

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __bool__(self) -> bool:
        return True

    def __getattr__(self, module: str) -> Any:
        """For `__salt__.test.ping()`."""
        if module.startswith("_"):
            raise AttributeError(module)
        return type(module, (), {"__getattr__": lambda _, function: self[f"{module}.{function}"]})()


LOADERS = {
    kind: Loader(kind) for kind in ("modules", "states", "grains", "runners", "pillar", "proxy", "utils", "beacons")
}


def role() -> str:
    """The kind whose functions `__salt__` holds."""
    return "runners" if "runners" in world.files else "modules"


def dunders(kind: str, own: Mapping[str, Any] | None = None) -> dict[str, Any]:
    """A module's globals. It may keep a `__salt__` of its own, as grains do, and have defaults in `__opts__`."""
    own = own or {}
    for key, default in list(own.get("__opts__", {}).items()):
        world.opts.setdefault(key, default)
    given = {
        "__opts__": world.opts,
        "__grains__": world.grains,
        "__pillar__": world.pillar,
        "__context__": world.context,
        "__utils__": LOADERS["utils"],
        "__proxy__": LOADERS["proxy"],
        "__salt__": own["__salt__"] if kind == "grains" and "__salt__" in own else LOADERS[role()],
    }
    if kind == "states":
        given.update(__states__=LOADERS["states"], __low__=world.low, __env__=world.low.get("__env__", "base"))
    return given


def _public(module: ModuleType) -> dict[str, Function]:
    """What it imports from elsewhere is not its to offer."""
    aliases, listed = getattr(module, "__func_alias__", {}), getattr(module, "__load__", None)
    found = {}
    for name, function in vars(module).items():
        is_own = inspect.isfunction(function) and str(function.__module__).startswith("salt.loaded.")
        if is_own and not name.startswith("_") and (listed is None or name in listed):
            found[aliases.get(name, name)] = function
    return {name: function for name, function in found.items() if not hasattr(function, "_lacks_dependency")}


def _brief(error: BaseException, path: str) -> str:
    import traceback

    lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == path]
    return f"{type(error).__name__}: {error}" + (f" (line {lines[-1]})" if lines else "")
