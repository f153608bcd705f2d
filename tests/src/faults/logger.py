"""A device that is always there."""

__proxyenabled__ = ["logger"]


def init(opts):
    return True


def initialized():
    return True


def ping():
    return True


def shutdown(opts):
    return True
