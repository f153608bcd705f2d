#!py
def run():
    name = f"{__sls__}-{__env__}-{__grains__['shelf']}-{__salt__['bundle.hello']()}-{pillar['owner']}"
    return {name: {"test.succeed_without_changes": []}}
