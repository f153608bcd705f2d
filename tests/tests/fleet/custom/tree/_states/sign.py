def shown(name, text="open"):
    """Puts up a sign."""
    ret = __states__["file.managed"](name, contents=text)
    return {**ret, "comment": [f"{__low__['__id__']} in {__env__}", f"test is {bool(__opts__['test'])}"]}


def quiet(name, **kwargs):
    return {"name": name, "result": True, "changes": {}, "comment": kwargs["word"]}


def mod_watch(name, sfun=None, **kwargs):
    return {"name": name, "result": True, "changes": {"heard": sfun}, "comment": "heard"}
