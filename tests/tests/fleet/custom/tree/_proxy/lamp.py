__proxyenabled__ = ["lamp"]
LAMP = {}


def init(opts):
    LAMP.update(log=opts["proxy"]["log"], switched=0)
    _note("init")


def shutdown(opts):
    _note("shutdown")


def _note(word):
    with open(LAMP["log"], "a") as file:
        file.write(word + "\n")


def ping():
    return "log" in LAMP


def grains():
    return {"vendor": "lamps"}


def switch():
    LAMP["switched"] += 1
    return LAMP["switched"]
