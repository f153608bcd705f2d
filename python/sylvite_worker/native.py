"""Sylvite's own functions and states, as Python calls them."""

from __future__ import annotations

import functools
from typing import Any, Callable

from . import wire, world

Function = Callable[..., Any]


@functools.lru_cache(maxsize=None)
def names(kind: str) -> frozenset[str]:
    return frozenset(wire.ask("names", kind=kind)["value"])


def find(kind: str, name: str) -> Function | None:
    if name not in names(kind):
        return None

    def function(*args: Any, **kwargs: Any) -> Any:
        return _state(name, *args, **kwargs) if kind == "states" else call(name, *args, **kwargs)

    function.__name__ = name.partition(".")[2]
    return function


def call(__fun: str, *args: Any, **kwargs: Any) -> Any:
    kwargs = {key: value for key, value in kwargs.items() if not key.startswith("__")}
    answer = wire.ask("call", fun=__fun, args=args, kwargs=kwargs)
    if answer["retcode"] or __fun.startswith("cmd."):
        world.context["retcode"] = answer["retcode"]
    return answer["value"]


def _state(__fun: str, name: Any, **kwargs: Any) -> Any:
    low = {key: world.low[key] for key in ("__id__", "__sls__", "__env__") if key in world.low}
    low.update(kwargs, name=name)
    return {"name": name, **wire.ask("state", fun=__fun, low=low, test=bool(world.opts.get("test")))["value"]}
