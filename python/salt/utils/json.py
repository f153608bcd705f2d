"""Python's own JSON, which leaves text outside ASCII as it is."""

from __future__ import annotations

import json
from typing import IO, Any

load = json.load
loads = json.loads
JSONDecodeError = json.JSONDecodeError


def dumps(obj: Any, **kwargs: Any) -> str:
    return json.dumps(obj, **{"ensure_ascii": False, **kwargs})


def dump(obj: Any, fp: IO[str], **kwargs: Any) -> None:
    fp.write(dumps(obj, **kwargs))
