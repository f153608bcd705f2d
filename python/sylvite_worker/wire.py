"""The socket to Sylvite: one JSON document a line, with a tag on whatever JSON has no form for."""

from __future__ import annotations

import base64
import json
import math
import threading
from collections.abc import Iterable, Mapping
from io import BufferedIOBase
from typing import Any

# Each kind of Sylvite's errors, and the class that Salt has for it.
ERRORS = {
    "missing": "CommandNotFoundError",
    "invocation": "SaltInvocationError",
    "execution": "CommandExecutionError",
}

MAX_DEPTH = 90

_stream: BufferedIOBase

# Held for a question and its answer, and between tasks, so that a module's threads take turns.
turn = threading.Lock()


def connect(stream: BufferedIOBase) -> None:
    global _stream
    _stream = stream


def send(message: Mapping[str, Any]) -> None:
    _stream.write(json.dumps(message).encode() + b"\n")
    _stream.flush()


def receive() -> Any:
    line = _stream.readline()
    if not line:
        raise EOFError("Sylvite has gone")
    return json.loads(line, object_hook=_untagged)


def ask(question: str, **details: Any) -> dict[str, Any]:
    message = tagged({"ask": question, **details})
    with turn:
        send(message)
        answer: dict[str, Any] = receive()
    if "error" not in answer:
        return answer
    import salt.exceptions

    if answer["error"] == "arguments":
        raise TypeError(answer["message"])
    raise getattr(salt.exceptions, ERRORS.get(answer["error"], ERRORS["execution"]))(answer["message"])


def tagged(value: Any, depth: int = 0) -> Any:
    if depth > MAX_DEPTH:
        raise ValueError(f"the data nests more than {MAX_DEPTH} levels deep")
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, int):
        return value if -(2**63) <= value < 2**64 else str(value)
    if isinstance(value, float):
        return value if math.isfinite(value) else {"$float": str(value)}
    if isinstance(value, str):
        try:
            value.encode()
            return value
        except UnicodeEncodeError:
            value = value.encode(errors="surrogateescape")
    if isinstance(value, (bytes, bytearray)):
        return {"$bytes": base64.b64encode(value).decode()}
    if isinstance(value, Mapping):
        pairs = [(tagged(key, depth + 1), tagged(item, depth + 1)) for key, item in value.items()]
        is_plain = all(isinstance(key, str) and not key.startswith("$") for key, _ in pairs)
        return dict(pairs) if is_plain else {"$map": pairs}
    if isinstance(value, Iterable):
        return [tagged(item, depth + 1) for item in value]
    return str(value)


def _untagged(value: dict[str, Any]) -> Any:
    if "$map" in value:
        return {tuple(key) if isinstance(key, list) else key: item for key, item in value["$map"]}
    if "$bytes" in value:
        return base64.b64decode(value["$bytes"])
    return float(value["$float"]) if "$float" in value else value
