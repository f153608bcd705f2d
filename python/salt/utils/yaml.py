"""YAML as the minion that runs this reads and writes it."""

from __future__ import annotations

from typing import IO, Any

from salt.exceptions import SaltException
from salt.utils.stringutils import to_str
from sylvite_worker.native import call


class YAMLError(Exception):
    pass


def safe_load(stream: Any) -> Any:
    try:
        return call("slsutil.deserialize", "yaml", to_str(stream.read() if hasattr(stream, "read") else stream))
    except SaltException as error:
        raise YAMLError(str(error)) from None


def safe_dump(data: Any, stream: IO[str] | None = None, **options: Any) -> str | None:
    text: str = call("slsutil.serialize", "yaml", data, **{"allow_unicode": True, **options}) + "\n"
    if stream is None:
        return text
    stream.write(text)
    return None


load = safe_load
dump = safe_dump
