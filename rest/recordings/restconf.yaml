# Written from the IETF's models, for a device with the separate `-state` trees.
- function: net.facts
  replies:
    name: '{"ietf-system:hostname": "edge1.example.net"}'
    state: '{"ietf-system:system-state": {"platform": {"os-release": "9.4", "machine": "x86_64"}}}'
    old: '{"ietf-interfaces:interfaces-state": {"interface": [{"name": "ge0"}, {"name": "ge1"}]}}'
  expect: {hostname: edge1, fqdn: edge1.example.net, model: x86_64, os_version: '9.4', interface_list: [ge0, ge1]}

- function: net.interfaces
  replies: &interfaces
    main: >-
      {"ietf-interfaces:interfaces": {"interface": [
        {"name": "ge0", "description": "uplink",
         "ietf-ip:ipv4": {"mtu": 9000, "address": [{"ip": "192.0.2.1", "netmask": "255.255.255.128"}]},
         "ietf-ip:ipv6": {"address": [{"ip": "2001:db8::1", "prefix-length": 64}]}},
        {"name": "ge1", "enabled": false}]}}
    old: >-
      {"ietf-interfaces:interfaces-state": {"interface": [
        {"name": "ge0", "oper-status": "up", "phys-address": "02:00:5e:00:53:01", "speed": "1000000000",
         "ietf-ip:ipv4": {"neighbor": [{"ip": "192.0.2.2", "link-layer-address": "02:00:5e:00:53:02"}]}},
        {"name": "ge1", "oper-status": "down"}]}}
  expect:
    ge0: {description: uplink, is_up: true, is_enabled: true, mtu: 9000, speed: 1000, mac_address: '02:00:5E:00:53:01'}
    ge1: {is_up: false, is_enabled: false, mtu: -1, speed: -1}

- function: net.ipaddrs
  replies: *interfaces
  expect:
    ge0: {ipv4: {192.0.2.1: {prefix_length: 25}}, ipv6: {'2001:db8::1': {prefix_length: 64}}}

- function: net.arp
  replies: *interfaces
  expect: [{interface: ge0, ip: 192.0.2.2, mac: '02:00:5E:00:53:02'}]

- function: net.lldp
  replies:
    state: >-
      {"ieee802-dot1ab-lldp:lldp": {"port": [{"name": "ge0", "remote-systems-data": [
        {"port-id": "xe3", "system-name": "core1", "system-capabilities-enabled": "bridge router"}]}]}}
  expect:
    ge0: [{remote_port: xe3, remote_system_name: core1, remote_system_enable_capab: [bridge, router]}]

- function: route.show
  args: {destination: 198.51.100.7}
  replies:
    main: >-
      {"ietf-routing:routing": {"ribs": {"rib": [{"name": "main", "routes": {"route": [
        {"ietf-ipv4-unicast-routing:destination-prefix": "198.51.100.0/24", "source-protocol": "ietf-routing:static",
         "route-preference": 5, "active": [null],
         "next-hop": {"ietf-ipv4-unicast-routing:next-hop-address": "192.0.2.2"}}]}}]}}}
  expect:
    198.51.100.0/24: [{protocol: static, next_hop: 192.0.2.2, preference: 5, current_active: true}]
