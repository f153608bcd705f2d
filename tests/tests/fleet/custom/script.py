"""A script as operators write them. It prints the same under Salt and Sylvite."""

import json
import sys

import salt.client
import salt.config
import salt.runner

conf = sys.argv[1] + "/master"
local = salt.client.LocalClient(conf)
runner = salt.runner.RunnerClient(salt.config.master_config(conf))
full = local.cmd("m1", "test.retcode", [3], full_return=True)["m1"]
job = local.run_job("m1", "test.echo", ["later"])
seen = [
    local.cmd("*", "test.ping"),
    local.cmd(["m1"], "test.arg_clean", ["a b", 1, {"c": [2]}, "d=[3]"], tgt_type="list", kwarg={"e": "4"}),
    local.cmd("kernel:Linux", ["test.echo", "test.true"], [["x"], []], tgt_type="grain"),
    [full["ret"], full["retcode"], len(full["jid"]) >= 20],
    [{minion: it["ret"] for minion, it in each.items()} for each in local.cmd_iter("m1", "test.echo", ["one"])],
    list(local.cmd_batch("*", "test.echo", ["batch"], batch="1")),
    local.cmd_subset("*", "test.ping", subset=1),
    local.cmd_full_return("m1", "test.true")["m1"]["ret"],
    [job["minions"], len(job["jid"]) >= 20, len(local.cmd_async("m1", "test.ping")) >= 20],
    local.cmd("nobody", "test.ping"),
    runner.cmd("jobs.lookup_jid", [job["jid"]], print_event=False),
]
print(json.dumps(seen))
