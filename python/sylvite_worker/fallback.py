"""Salt's own modules, for what neither the user nor Sylvite has."""

from __future__ import annotations

import functools
from typing import Any

from . import native, world
from .native import Function

# Salt's functions of these modules would look for a Salt minion or master, so its other modules get ours.
OURS = ("config", "cp", "event", "grains", "mine", "pillar", "saltutil", "sdb", "slsutil", "state")


def prepare() -> None:
    """Salt's own clients could not talk to our master."""
    import salt.loader

    import salt.client
    import salt.runner
    import sylvite_client

    vars(salt.client).update(LocalClient=sylvite_client.LocalClient, get_local_client=sylvite_client.get_local_client)
    vars(salt.runner).update(RunnerClient=sylvite_client.RunnerClient)


def find(kind: str, name: str) -> Function | None:
    if not world.opts.get("salt_fallback"):
        return _of_shim(name) if kind == "utils" else None
    loader = _loader(kind)
    if name not in loader:
        return None
    if kind == "states":
        loader.inject_globals = _of_state()
    found: Function = loader[name]
    return found


def refusal(kind: str, name: str) -> str | None:
    """Why Salt has not loaded the module."""
    loader, module = _loader(kind), name.partition(".")[0]
    is_refused = module not in loader.loaded_modules and loader.missing_modules.get(module)
    return str(loader.missing_fun_string(name)) if is_refused else None


def _of_state() -> dict[str, Any]:
    low = world.low
    return {
        "__low__": low,
        "__env__": low.get("saltenv") or low.get("__env__", "base"),
        "__running__": {},
        "__lowstate__": [low],
        "__instance_id__": str(id(low)),
        "__user__": world.opts.get("user", "root"),
    }


def _of_shim(name: str) -> Function | None:
    import importlib

    module, _, function = name.partition(".")
    try:
        return getattr(importlib.import_module(f"salt.utils.{module}"), function, None)
    except ImportError:
        return None


@functools.lru_cache(maxsize=None)
def _opts() -> dict[str, Any]:
    import copy

    import salt.config

    defaults = salt.config.DEFAULT_MASTER_OPTS if "runners" in world.files else salt.config.DEFAULT_MINION_OPTS
    opts = {**copy.deepcopy(dict(defaults)), **world.opts}
    # With these, Salt neither dials a master nor loads the user's files a second time.
    opts.update({name: [] for name in opts if name.endswith("_dirs")})
    opts.update(file_client="local", extension_modules=f"{opts['cachedir']}/sylvite/no-extmods")
    return opts


def _loader(kind: str) -> Any:
    loader = _made(kind)
    for each in (loader, _made("modules")) if kind == "states" else (loader,):
        each.opts["test"] = each.pack["__opts__"]["test"] = world.opts.get("test", False)
    return loader


@functools.lru_cache(maxsize=None)
def _made(kind: str) -> Any:
    import salt.loader

    opts, context = _opts(), world.context
    if kind == "utils":
        return salt.loader.utils(opts, context=context)
    if kind == "runners":
        return salt.loader.runner(opts, utils=_made("utils"), context=context)
    if kind == "proxy":
        return salt.loader.proxy(opts, functions=_made("modules"), utils=_made("utils"), context=context)
    if kind == "beacons":
        return salt.loader.beacons(opts, _made("modules"), context=context)
    if kind == "pillar":
        return salt.loader.pillars(opts, _made("modules"), context=context)._dict
    if kind == "states":
        serializers = salt.loader.serializers(opts)
        return salt.loader.states(opts, _made("modules"), _made("utils"), serializers, context=context)
    from .loader import LOADERS

    functions = salt.loader.minion_mods(opts, context=context, utils=_made("utils"), proxy=LOADERS["proxy"])
    for name in native.names("modules"):
        if name.partition(".")[0] in OURS:
            functions[name] = native.find("modules", name)
    return functions
