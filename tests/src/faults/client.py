"""Sends jobs and reads the job cache through `salt.client`. Each line of JSON on stdin gets one on stdout."""

import json
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import salt.client
import salt.runner

CONFIG, HAS_REASONS = sys.argv[1], sys.argv[2] == "true"
mine, printing = threading.local(), threading.Lock()


def client():
    if not hasattr(mine, "client"):
        mine.client = salt.client.LocalClient(CONFIG)
    return mine.client


def send(id, fun, arg):
    return {"jid": client().run_job(id, fun, [arg], timeout=5)["jid"]}


def look_up(id, jid):
    if not HAS_REASONS:
        return client().get_cache_returns(jid).get(id, {})
    job = salt.runner.RunnerClient({"conf_file": CONFIG}).cmd("jobs.list_job", [jid])
    return {"ret": job["Result"].get(id, {}).get("return"), "why": job.get("Missing", {}).get(id)}


def serve(line):
    number, name, *args = json.loads(line)
    try:
        answer = {"send": send, "look_up": look_up}[name](*args)
    except Exception as error:
        answer = {"error": repr(error)}
    with printing:
        print(json.dumps([number, answer]), flush=True)


print("[]", flush=True)
with ThreadPoolExecutor(4) as pool:
    for line in sys.stdin:
        pool.submit(serve, line)
