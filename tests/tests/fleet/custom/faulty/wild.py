import os
import sys
import threading


def prints():
    print('{"value": "forged"}')
    os.write(2, b"\xff" * 200_000)
    return sys.stdin.read() or "heard nothing"


def forks():
    if os.fork() == 0:
        sys.exit(7)
    return f"the child left with {os.WEXITSTATUS(os.wait()[1])}"


def crashes():
    print("last words")
    os.abort()


def exits():
    sys.exit(3)


def hangs(mark=None):
    if mark:
        with open(mark, "w") as file:
            file.write(str(os.getpid()))
    threading.Event().wait()


def raises():
    return {}[__pillar__["proxy"]["password"]]


def tells():
    return "it is " + __pillar__["proxy"]["password"]


def circular():
    loop = []
    loop.append(loop)
    return loop


def recurses():
    return __salt__["test.cross_test"]("wild.recurses")
