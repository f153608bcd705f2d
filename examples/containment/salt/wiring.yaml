# Where each host is plugged in. A host that has been broken into is not asked.
web1: {address: 192.0.2.2, switch: switch0, port: eth1}
