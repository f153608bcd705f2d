"""Decorators for the functions of a module."""

from __future__ import annotations

import functools
import sys
from typing import Any, Callable

Function = Callable[..., Any]


def memoize(function: Function) -> Function:
    known: dict[str, Any] = {}

    @functools.wraps(function)
    def remembering(*args: Any, **kwargs: Any) -> Any:
        key = repr((args, sorted(kwargs.items())))
        if key not in known:
            known[key] = function(*args, **kwargs)
        return known[key]

    return remembering


def depends(*dependencies: Any, fallback_function: Function | None = None) -> Callable[[Function], Function]:
    """The module lacks the function unless each is True or the name of something that it has imported."""

    def decorate(function: Function) -> Function:
        names = vars(sys.modules[function.__module__])
        if all(it in names or f"__{it}" in names if isinstance(it, str) else it for it in dependencies):
            return function
        vars(function)["_lacks_dependency"] = True
        return fallback_function or function

    return decorate
