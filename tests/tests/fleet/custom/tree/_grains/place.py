import salt.modules.cmdmod

__salt__ = {"cmd.run": salt.modules.cmdmod._run_quiet}


def a_shelf():
    return {"shelf": __salt__["cmd.run"]("echo top"), "role": "ignored"}


def b_above(grains):
    return {"above": grains["shelf"] + grains["kernel"]}


def c_broken():
    raise OSError("no sensor")
