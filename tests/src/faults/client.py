"""Sends jobs and reads the job cache through `salt.client`. Each line of JSON on stdin gets one on stdout."""

import json
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import salt.client
import salt.config
import salt.runner

CONFIG, HAS_REASONS = sys.argv[1], sys.argv[2] == "true"
OPTIONS, mine, printing = salt.config.client_config(CONFIG), threading.local(), threading.Lock()


def send(id, fun, arg):
    # A Salt master makes a new key for its clients at each start, which only a new client reads.
    with salt.client.LocalClient(mopts=OPTIONS) as client:
        return {"jid": client.run_job(id, fun, [arg], timeout=5)["jid"]}


def look_up(id, jid):
    if not HAS_REASONS:
        if not hasattr(mine, "client"):
            mine.client = salt.client.LocalClient(mopts=OPTIONS)
        return mine.client.get_cache_returns(jid).get(id, {})
    job = salt.runner.RunnerClient(OPTIONS).cmd("jobs.list_job", [jid])
    return {"ret": job["Result"].get(id, {}).get("return"), "why": job.get("Missing", {}).get(id)}


def serve(line):
    number, name, *args = json.loads(line)
    try:
        answer = {"send": send, "look_up": look_up}[name](*args)
    except Exception as error:
        print(number, repr(error), file=sys.stderr, flush=True)
        answer = {"error": repr(error)}
    with printing:
        print(json.dumps([number, answer]), flush=True)


print("[]", flush=True)
with ThreadPoolExecutor(4) as pool:
    for line in sys.stdin:
        pool.submit(serve, line)
