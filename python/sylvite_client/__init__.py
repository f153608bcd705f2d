"""Salt's `LocalClient` and `RunnerClient`, for a Sylvite master on this host. Each call runs `sylvite client`."""

from __future__ import annotations

import json
import os
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from salt.exceptions import SaltClientError, SaltInvocationError

# Arguments of Salt's clients that change nothing about a job or its returns.
QUIET = ("listen", "verbose", "progress", "show_jid", "print_event", "gather_job_timeout", "cli", "expect_minions")


def ask(conf_file: str | None, **request: Any) -> Iterator[dict[str, Any]]:
    """Each line of the answer, as it comes."""
    folder = ["-c", os.path.dirname(os.path.abspath(conf_file))] if conf_file else []
    command, pipe = [os.environ.get("SYLVITE", "sylvite"), "client", *folder], subprocess.PIPE
    text = json.dumps({key: value for key, value in request.items() if value is not None})
    # A pipe that nobody reads until the end would fill up, and hold the child.
    with tempfile.TemporaryFile() as errors:
        try:
            child = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=errors)
        except OSError as error:
            raise SaltClientError(f"Cannot run {command[0]}, which $SYLVITE can name: {error}") from None
        with child:
            assert child.stdin and child.stdout
            try:
                # If it has ended without reading, what it said is the better error.
                with suppress(BrokenPipeError), child.stdin:
                    child.stdin.write(text.encode())
                yield from map(json.loads, child.stdout)
                if child.wait():
                    errors.seek(0)
                    raise SaltClientError(errors.read().decode(errors="replace").strip())
            finally:
                child.kill()


def master_config(path: str) -> dict[str, Any]:
    """The options that the file and its includes set."""
    return {**list(ask(path, client="config"))[0], "conf_file": path}


def _refuse(kwargs: dict[str, Any]) -> None:
    lacking = [name for name, value in kwargs.items() if value and name not in QUIET]
    if lacking:
        raise SaltInvocationError(f"Sylvite's client does not support {', '.join(lacking)}")


class _Client:
    def __enter__(self) -> Any:
        return self

    def __exit__(self, *_: object) -> None:
        self.destroy()

    def destroy(self) -> None:
        """It holds nothing between calls."""


class LocalClient(_Client):
    """Sends jobs to minions."""

    def __init__(self, c_path: str | None = None, mopts: dict[str, Any] | None = None, **_: Any) -> None:
        self._conf_file = (mopts or {}).get("conf_file", c_path)

    @property
    def opts(self) -> dict[str, Any]:
        return list(ask(self._conf_file, client="config"))[0]

    def _job(self, client: str, tgt: Any, fun: Any, arg: Any, kwarg: Any, **options: Any) -> Iterator[dict[str, Any]]:
        known = ("tgt_type", "timeout", "subset", "batch", "batch_wait", "failhard", "metadata")
        request = {name: options.pop(name, None) for name in known}
        _refuse(options)
        pairs = [(fun, arg)] if isinstance(fun, str) else list(zip(fun, arg or [()] * len(fun)))
        calls = [{"fun": name, "arg": list(args), "kwarg": kwarg or {}} for name, args in pairs]
        return ask(self._conf_file, client=client, tgt=tgt, calls=calls, **request)

    def _returns(self, tgt: Any, fun: Any, arg: Any, kwarg: Any, **options: Any) -> Iterator[tuple[str, Any]]:
        """Each minion with its return, or with None if it gave none."""
        jid = None
        for line in self._job("local", tgt, fun, arg, kwarg, **options):
            jid = line.get("jid", jid)
            if "missing" in line:
                yield line["id"], None
            elif "outcomes" in line and isinstance(fun, str):
                outcome = line["outcomes"][0]
                out = {"out": outcome["out"]} if outcome["out"] else {}
                yield line["id"], {"ret": outcome["ret"], **out, "retcode": outcome["retcode"], "jid": jid}
            elif "outcomes" in line:
                parts = {key: {name: it[key] for name, it in zip(fun, line["outcomes"])} for key in ("ret", "retcode")}
                yield line["id"], {**parts, "jid": jid}

    def cmd(
        self,
        tgt: Any,
        fun: Any,
        arg: Any = (),
        timeout: float | None = None,
        tgt_type: str = "glob",
        ret: str = "",
        jid: str = "",
        full_return: bool = False,
        kwarg: Any = None,
        **kwargs: Any,
    ) -> dict[str, Any]:
        """Waits for all. A minion that gave no return has False."""
        returns = self._returns(tgt, fun, arg, kwarg, timeout=timeout, tgt_type=tgt_type, ret=ret, jid=jid, **kwargs)
        return {minion: False if it is None else it if full_return else it["ret"] for minion, it in returns}

    def cmd_iter(
        self,
        tgt: Any,
        fun: Any,
        arg: Any = (),
        timeout: float | None = None,
        tgt_type: str = "glob",
        ret: str = "",
        kwarg: Any = None,
        **kwargs: Any,
    ) -> Iterator[dict[str, Any]]:
        """Gives each return as it comes."""
        for minion, it in self._returns(tgt, fun, arg, kwarg, timeout=timeout, tgt_type=tgt_type, ret=ret, **kwargs):
            if it is not None or kwargs.get("expect_minions"):
                yield {minion: it or {"failed": True}}

    cmd_iter_no_block = cmd_cli = cmd_iter

    def cmd_full_return(self, tgt: Any, fun: Any, *args: Any, **kwargs: Any) -> dict[str, Any]:
        returns = (it.popitem() for it in self.cmd_iter(tgt, fun, *args, **kwargs))
        return {minion: {"ret": it["ret"], "success": not it["retcode"]} for minion, it in returns}

    def run_job(
        self,
        tgt: Any,
        fun: Any,
        arg: Any = (),
        tgt_type: str = "glob",
        ret: str = "",
        timeout: float | None = None,
        jid: str = "",
        kwarg: Any = None,
        **kwargs: Any,
    ) -> dict[str, Any]:
        """Gives the `jid` and the `minions` without waiting, or nothing if none matches."""
        options = {"tgt_type": tgt_type, "ret": ret, "timeout": timeout, "jid": jid, **kwargs}
        return next(iter(list(self._job("local_async", tgt, fun, arg, kwarg, **options))), {})

    def cmd_async(
        self, tgt: Any, fun: Any, arg: Any = (), tgt_type: str = "glob", ret: str = "", jid: str = "", **kwargs: Any
    ) -> Any:
        return self.run_job(tgt, fun, arg, tgt_type, ret, jid=jid, **kwargs).get("jid", 0)

    def cmd_subset(
        self,
        tgt: Any,
        fun: Any,
        arg: Any = (),
        tgt_type: str = "glob",
        ret: str = "",
        kwarg: Any = None,
        subset: int = 3,
        **kwargs: Any,
    ) -> dict[str, Any]:
        return self.cmd(tgt, fun, arg, tgt_type=tgt_type, ret=ret, kwarg=kwarg, subset=subset, **kwargs)

    def cmd_batch(
        self,
        tgt: Any,
        fun: Any,
        arg: Any = (),
        tgt_type: str = "glob",
        ret: str = "",
        kwarg: Any = None,
        batch: Any = "10%",
        **kwargs: Any,
    ) -> Iterator[dict[str, Any]]:
        for minion, it in self._returns(tgt, fun, arg, kwarg, tgt_type=tgt_type, ret=ret, batch=str(batch), **kwargs):
            yield {minion: it["ret"] if it else {}}

    def get_cache_returns(self, jid: str) -> dict[str, Any]:
        """What has come so far."""
        returns = RunnerClient({"conf_file": self._conf_file}).cmd("jobs.lookup_jid", [jid])
        return {minion: {"ret": value} for minion, value in returns.items()}


class RunnerClient(_Client):
    """Calls runners."""

    def __init__(self, opts: dict[str, Any]) -> None:
        self.opts = opts

    def cmd(
        self,
        fun: str,
        arg: Any = None,
        pub_data: Any = None,
        kwarg: Any = None,
        print_event: bool = True,
        full_return: bool = False,
    ) -> Any:
        _refuse({"pub_data": pub_data})
        call = {"fun": fun, "arg": list(arg or ()), "kwarg": kwarg or {}}
        answer = list(ask(self.opts.get("conf_file"), client="runner", calls=[call]))[0]
        outcome = answer["outcomes"][0]
        whole = {"fun": f"runner.{fun}", "jid": answer["jid"], "return": outcome["ret"], "success": outcome["success"]}
        return whole if full_return else outcome["ret"]


def get_local_client(c_path: str | None = None, mopts: dict[str, Any] | None = None, **_: Any) -> LocalClient:
    return LocalClient(c_path, mopts)
