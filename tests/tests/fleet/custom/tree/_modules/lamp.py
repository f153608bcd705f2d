def switch():
    return __proxy__["lamp.switch"]()
