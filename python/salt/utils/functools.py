"""Other names for functions."""

from __future__ import annotations

from types import FunctionType


def alias_function(fun: FunctionType, name: str, doc: str | None = None) -> FunctionType:
    alias = FunctionType(fun.__code__, fun.__globals__, name, fun.__defaults__, fun.__closure__)
    alias.__kwdefaults__, alias.__doc__ = fun.__kwdefaults__, doc or fun.__doc__
    return alias
