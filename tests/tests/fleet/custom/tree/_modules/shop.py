import logging

import prices
import salt.exceptions
import salt.utils.args
import salt.utils.data
import salt.utils.decorators
import salt.utils.dictupdate
import salt.utils.files
import salt.utils.json
import salt.utils.path
import salt.utils.platform
import salt.utils.stringutils
import salt.utils.versions
import salt.utils.yaml

log = logging.getLogger(__name__)
__virtualname__ = "store"
__func_alias__ = {"list_": "list"}


def __virtual__():
    return __virtualname__ if __grains__["kernel"] == "Linux" else (False, "not Linux")


def list_(first, second=2, *rest, **named):
    """Gives back its arguments."""
    return [first, second, rest, salt.utils.args.clean_kwargs(**named), named.get("__pub_fun")]


def exact(item, count=1):
    return {item: count}


def world():
    __context__["visits"] = __context__.get("visits", 0) + 1
    return {
        "id": __opts__["id"],
        "shelf": __grains__.get("shelf"),
        "owner": [__pillar__["owner"], __salt__["pillar.get"]("owner")],
        "prices": [prices.of("tea"), __utils__["prices.of"]("milk")],
        "neighbour": __salt__["bundle.hello"](),
        "has": ["test.ping" in __salt__, "store.exact" in __salt__, "no.such" in __salt__],
        "unshelled": __salt__["cmd.run"]("echo a | wc $HOME"),
        "words": __salt__["cmd.run_all"](["echo", "a b"])["stdout"],
        "odd": __salt__["test.arg"]({1: 2.5, "$map": None})["args"][0] == {1: 2.5, "$map": None},
        "visits": __context__["visits"],
    }


def helpers():
    data, loose = salt.utils.data, salt.utils.versions.LooseVersion
    with salt.utils.files.fopen("/etc/passwd") as file:
        root = file.read(4)
    return [
        root,
        [salt.utils.path.which("no-such"), salt.utils.path.join("/a", "/b", "c")],
        [salt.utils.platform.is_windows(), salt.utils.platform.is_proxy()],
        [salt.utils.stringutils.to_str(b"a"), salt.utils.stringutils.to_num("1.5")],
        salt.utils.json.dumps({"a": "é"}),
        salt.utils.yaml.safe_load("a: [yes, 1]"),
        salt.utils.yaml.safe_dump({"b": [1], "a": "é"}, default_flow_style=False),
        [data.is_true("True"), data.is_true("no"), data.is_true("2"), data.decode({b"a": [b"b"]})],
        [data.traverse_dict_and_list({"a": [{"b": [7]}]}, key, "none") for key in ("a:b:0", "a:0:b", "a:c")],
        data.compare_dicts({"a": 1, "b": 2}, {"b": 3, "c": 4}),
        data.repack_dictlist([{"a": 1}, "b"]),
        salt.utils.dictupdate.merge({"a": {"b": [1]}}, {"a": {"b": [2], "c": 3}}, merge_lists=True),
        [loose("1.10") > loose("1.9"), salt.utils.versions.compare("1.2", ">=", "1.3")],
    ]


@salt.utils.decorators.depends("no_such_package")
def unmet():
    return True


def refuse():
    raise salt.exceptions.CommandExecutionError("closed")


def caught():
    try:
        __salt__["cmd.run"]("true", cwd="/no/such")
    except salt.exceptions.CommandExecutionError:
        __context__["retcode"] = 3
        return "caught"
