"""The `cmd` functions of the minion that runs this."""

from functools import partial

from sylvite_worker.native import call

run = _run_quiet = partial(call, "cmd.run")
run_all = _run_all_quiet = partial(call, "cmd.run_all")
retcode = _retcode_quiet = partial(call, "cmd.retcode")
run_stdout = partial(call, "cmd.run_stdout")
shell = partial(call, "cmd.shell")
