"""Does what Sylvite asks, one task at a time."""

from __future__ import annotations

import copy
import inspect
import logging
import os
import signal
import sys
import traceback
from io import BufferedIOBase
from typing import Any, Callable

from . import fallback, wire, world
from .loader import LOADERS, dunders
from .native import Function

# How long a proxy module has for its `shutdown`.
SHUTDOWN_SECONDS = 10

_PID = os.getpid()

# Of the engine's own arguments, those that a state with `**kwargs` may go by.
PASSED = ["sfun", "runas", "umask", "saltenv", "check_cmd"]

# The state modules whose `mod_init` is done, and the proxy module whose `init` is.
_prepared: set[str] = set()
_opened: list[str] = []


class Refused(Exception):
    """An error of one of Sylvite's kinds, with its message."""


def serve(stream: BufferedIOBase) -> None:
    wire.connect(stream)
    # Sylvite reads the level off each line of our output.
    logging.basicConfig(level=logging.INFO, format="\x01%(levelno)d %(message)s")
    wire.turn.acquire()
    try:
        while True:
            task = wire.receive()
            wire.turn.release()
            reply = _attempt(task)
            _end_if_forked(0)
            wire.turn.acquire()
            wire.send(reply)
    except (EOFError, OSError):
        signal.alarm(SHUTDOWN_SECONDS)
        for name in _opened:
            LOADERS["proxy"].get(f"{name}.shutdown", bool)(world.opts)
    finally:
        # A thread that a module left behind must not keep the process.
        os._exit(0)


def _attempt(task: dict[str, Any]) -> Any:
    try:
        world.update(task.pop("news"))
        world.context.pop("retcode", None)
        return wire.tagged(TASKS[task.pop("do")](**task))
    except Refused as refusal:
        kind, message = refusal.args
    except BaseException as error:
        _end_if_forked((error.code or 0) if isinstance(error, SystemExit) else 1)
        classes = [it.__name__ for it in type(error).__mro__]
        kind = next((kind for kind, name in wire.ERRORS.items() if name in classes), "exception")
        frames = [it for it in traceback.extract_tb(error.__traceback__) if "sylvite_worker/" not in it.filename]
        lines = traceback.format_list(frames) + traceback.format_exception_only(type(error), error)
        message = "Traceback (most recent call last):\n" + "".join(lines) if kind == "exception" else str(error)
    return {"error": kind, "message": message.encode(errors="replace").decode()}


def _end_if_forked(status: object) -> None:
    """A child that a module has forked must not answer in its parent's place."""
    if os.getpid() != _PID:
        os._exit(status if isinstance(status, int) else 1)


def start(files: dict[str, dict[str, list[str]]], utils: list[str]) -> dict[str, Any]:
    if sys.version_info < (3, 8):  # noqa: UP036
        raise Refused("execution", f"{sys.executable} is older than Python 3.8; `module_python` can name another")
    world.files.update(files)
    sys.path.extend(utils)
    os.environ.update(SYLVITE=f"/proc/{os.getppid()}/exe", SALT_CONFIG_DIR=world.opts["config_dir"])
    if world.opts.get("salt_fallback"):
        try:
            fallback.prepare()
        except ImportError as error:
            raise Refused("execution", f"`salt_fallback` is set, but {sys.executable} has no Salt: {error}") from None
    return {}


def describe(kind: str, module: str) -> dict[str, Any]:
    """The functions that the user's files give a module, or else why they give none."""
    files = LOADERS[kind].files_of(module)
    found = {name: _described(f) for it in reversed(files) if it.name == module for name, f in it.functions.items()}
    refusals = [it.refusal for it in files if it.refusal]
    return {"value": found, "refusal": refusals[0] if refusals and not found else None}


def describe_salts(kind: str, fun: str) -> dict[str, Any]:
    function = fallback.find(kind, fun)
    found = {fun.partition(".")[2]: _described(function)} if function else {}
    return {"value": found, "refusal": None if function else fallback.refusal(kind, fun)}


def _described(function: Function) -> dict[str, Any]:
    params = inspect.signature(function).parameters.values()
    named = [it for it in params if it.kind not in (it.VAR_POSITIONAL, it.VAR_KEYWORD)]
    return {
        "doc": function.__doc__ or "",
        "params": [[it.name] if it.default is it.empty else [it.name, it.default] for it in named],
        "positional": sum(it.kind != it.KEYWORD_ONLY for it in named),
        "rest": next((it.name for it in params if it.kind == it.VAR_POSITIONAL), None),
        "kwargs": any(it.kind == it.VAR_KEYWORD for it in params),
    }


def _find(kind: str, fun: str) -> Function:
    """Never one of Sylvite's, which would not have asked."""
    function = LOADERS[kind].own(fun) or fallback.find(kind, fun)
    if function is None:
        raise Refused("invocation", f"'{fun}' is not available.")
    return function


def call(kind: str, fun: str, args: list[Any], kwargs: dict[str, Any], job: dict[str, Any]) -> dict[str, Any]:
    function = _find(kind, fun)
    described = _described(function)
    known = [param[0] for param in described["params"]]
    unknown = [] if described["kwargs"] else [f"{key}={value}" for key, value in kwargs.items() if key not in known]
    if unknown:
        raise Refused("invocation", "The following keyword arguments are not valid: " + ", ".join(unknown))
    try:
        inspect.signature(function).bind(*args, **kwargs)
    except TypeError as error:
        raise Refused("arguments", f"{fun.partition('.')[2]}() {error}") from None
    value = function(*args, **kwargs, **(job if described["kwargs"] else {}))
    outputters = getattr(sys.modules.get(function.__module__), "__outputter__", {})
    return {"value": value, "retcode": world.context.get("retcode", 0), "out": outputters.get(function.__name__)}


def state(fun: str, low: dict[str, Any], own: list[str], saltenv: str, test: bool) -> dict[str, Any]:
    """`own` names the arguments that are not the engine's."""
    world.low.clear()
    world.low.update(low)
    world.opts["test"] = test
    function, module = _find("states", fun), fun.partition(".")[0]
    for name, loaded in list(sys.modules.items()):
        if name.startswith("salt.loaded.ext.states."):
            vars(loaded)["__env__"] = saltenv
    prepare = LOADERS["states"].own(f"{module}.mod_init")
    if prepare and module not in _prepared and prepare(world.low):
        _prepared.add(module)
    described = _described(function)
    known = [param[0] for param in described["params"]]
    for name, *default in described["params"]:
        if not default and name not in low:
            raise Refused("execution", f"Missing parameter {name} for state {fun}")
    for name in [] if described["kwargs"] else own:
        if name not in known:
            raise Refused("execution", f"'{name}' is an invalid keyword argument for '{fun}'")
    taken = known + own + PASSED if described["kwargs"] else known
    return {"value": function(**{key: it for key, it in low.items() if key in taken})}


def render(path: str, text: str, context: dict[str, Any]) -> dict[str, Any]:
    names: dict[str, Any] = {"__name__": "sls"}
    given = {**dunders("modules"), "__env__": context.get("saltenv"), "__sls__": context.get("sls")}
    names.update(given, salt=given["__salt__"], grains=world.grains, pillar=world.pillar, opts=world.opts)
    names.update(context)
    exec(compile(text, path, "exec"), names)
    if not callable(names.get("run")):
        raise Refused("execution", "it has no function `run`")
    return {"value": names["run"]()}


def grains(path: str, so_far: dict[str, Any]) -> dict[str, Any]:
    """The map of each function in the file, in order of name. One that fails costs only its own."""
    found = []
    for name, function in sorted(LOADERS["grains"].load(path).functions.items()):
        given = {"grains": so_far, "proxy": LOADERS["proxy"] if _opened else None}
        try:
            wanted = inspect.signature(function).parameters
            found.append(function(**{key: it for key, it in given.items() if key in wanted}))
            so_far.update(found[-1] if isinstance(found[-1], dict) else {})
        except Exception as error:
            logging.error("the function %s of %s gives no grains: %r", name, path, error)
    return {"value": found}


def pillar(module: str, minion: str, settings: Any) -> dict[str, Any]:
    function = _find("pillar", f"{module}.ext_pillar")
    args = settings if isinstance(settings, list) else [] if isinstance(settings, dict) else [settings]
    return {"value": function(minion, dict(world.pillar), *args, **(settings if isinstance(settings, dict) else {}))}


def beacon(module: str, step: str, config: list[Any]) -> dict[str, Any]:
    """`step` is `validate`, `beacon` or `close`. As in Salt, each look is validated first."""
    found = {it: LOADERS["beacons"].own(f"{module}.{it}") for it in ("validate", "beacon", "close")}
    if not found["beacon"]:
        found = {it: fallback.find("beacons", f"{module}.{it}") for it in found}
    if not found["beacon"]:
        why = describe("beacons", module)["refusal"] or f"there is no function `beacon` in a module `{module}`"
        raise Refused("execution", why)
    if step != "close" and found["validate"]:
        is_valid, comment = found["validate"](copy.deepcopy(config[:-1]))
        if not is_valid:
            raise Refused("execution", str(comment))
    function = found[step] if step != "validate" else None
    returned = function(config) if function else None
    return {"value": list(returned or []) if step == "beacon" else None}


def open_device(settings: dict[str, Any]) -> dict[str, Any]:
    """Comes before every other task of a proxy."""
    world.opts["proxy"] = settings
    name = settings["proxytype"]
    if not _opened:
        if _find("proxy", f"{name}.init")(world.opts) is False:
            raise Refused("execution", f"the `init` of the proxy module {name} returned False")
        _opened.append(name)
    return {}


TASKS: dict[str, Callable[..., dict[str, Any]]] = {
    task.__name__: task
    for task in (start, describe, describe_salts, call, state, render, grains, pillar, beacon, open_device)
}
