"""Prints the names of the installed Salt's functions, states and runners as JSON, by reading its source."""

import ast
import json
import pathlib
import re

import salt

# Modules for other systems than Linux.
FOREIGN = re.compile(
    r"win_|mac|freebsd|openbsd|netbsd|solaris|aix|smartos|smf|bsd|pw_|chocolatey|dummyproxy|rest_|ssh_p|ssh_s"
)

# Those whose names their `__virtual__` computes.
RENAMED = {"aptpkg": "pkg", "yumpkg": "pkg", "systemd_service": "service"}


HIDDEN = ("_", "mod_watch", "mod_init", "mod_aggregate", "mod_beacon", "mod_run_check")


def functions(path):
    body = ast.parse(path.read_text()).body
    values = {it.targets[0].id: it.value for it in body if isinstance(it, ast.Assign) and hasattr(it.targets[0], "id")}
    module = getattr(values.get("__virtualname__"), "value", None)
    module = module if isinstance(module, str) else RENAMED.get(path.stem, path.stem)
    aliases = ast.literal_eval(values["__func_alias__"]) if "__func_alias__" in values else {}
    names = [it.name for it in body if isinstance(it, ast.FunctionDef) and not it.name.startswith(HIDDEN)]
    return [f"{module}.{aliases.get(name, name)}" for name in names]


def of(folder):
    paths = (pathlib.Path(salt.__file__).parent / folder).glob("[a-z]*.py")
    return sorted({name for path in paths if not FOREIGN.match(path.stem) for name in functions(path)})


print(json.dumps({folder: of(folder) for folder in ("modules", "states", "runners")}))
