"""The job of a fault run, for a device."""

import pathlib
import time

__proxyenabled__ = ["logger"]


def append(line):
    _, script, number = line.split()
    folder = pathlib.Path(script).parent
    with open(folder / "ran", "a") as log:
        log.write(f"{number}\n")
    while (folder / "hold").exists():
        time.sleep(0.02)
    with open(folder / "ended", "a") as log:
        log.write(f"{number}\n")
    return number
