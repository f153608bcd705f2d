def __virtual__():
    return False, "no such hardware"


def read():
    return 1
