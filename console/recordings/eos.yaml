# Written in the format of public documentation, not recorded from a device.

- function: net.facts
  replies:
    version: >-
      {"modelName": "DCS-7050SX3", "version": "4.30.1F", "serialNumber": "JPE0001", "uptime": 12.5}
    names: >-
      {"hostname": "leaf1", "fqdn": "leaf1.example.com"}
    state: &state >-
      {"interfaces": {"Ethernet1": {"description": "up", "lineProtocolStatus": "up", "interfaceStatus": "connected",
      "physicalAddress": "00:00:5e:00:53:02", "mtu": 9214, "bandwidth": 10000000000}}}
  expect:
    {hostname: leaf1, model: DCS-7050SX3, os_version: 4.30.1F, uptime: 12.5, interface_list: [Ethernet1]}

- function: net.interfaces
  replies:
    state: *state
  expect:
    Ethernet1: {is_up: true, is_enabled: true, mtu: 9214, speed: 10000}

- function: net.ipaddrs
  replies:
    four: >-
      {"interfaces": {"Vlan1": {"interfaceAddress": {"primaryIp": {"address": "192.0.2.1", "maskLen": 24},
      "secondaryIpsOrderedList": [{"address": "198.51.100.1", "maskLen": 25}]}}}}
    six: >-
      {"interfaces": {"Vlan1": {"addresses": [{"address": "2001:db8::1", "subnet": "2001:db8::/48"}]}}}
  expect:
    Vlan1: {ipv4: {198.51.100.1: {prefix_length: 25}}, ipv6: {'2001:db8::1': {prefix_length: 48}}}

- function: net.arp
  replies:
    arp: >-
      {"ipV4Neighbors": [{"address": "192.0.2.2", "age": 7, "hwAddress": "0000.5e00.5302", "interface": "Vlan1"}]}
  expect:
    [{ip: 192.0.2.2, mac: '00:00:5E:00:53:02', age: 7}]

- function: net.lldp
  replies:
    lldp: >-
      {"lldpNeighbors": {"Ethernet1": {"lldpNeighborInfo": [{"chassisId": "0000.5e00.5302", "systemName": "spine1",
      "neighborInterfaceInfo": {"interfaceId": "\"Ethernet7\""}, "systemCapabilities": {"bridge": true,
      "router": false}}]}}}
  expect:
    Ethernet1: [{remote_port: Ethernet7, remote_system_capab: [bridge, router], remote_system_enable_capab: [bridge]}]

- function: net.mac
  replies:
    table: >-
      {"unicastTable": {"tableEntries": [{"macAddress": "00:00:5e:00:53:02", "interface": "Ethernet1", "vlanId": 10,
      "entryType": "dynamic", "moves": 1}]}}
  expect:
    [{vlan: 10, static: false, moves: 1}]

- function: bgp.neighbors
  replies:
    bgp: >-
      {"vrfs": {"default": {"asn": "65001", "peers": {"192.0.2.2": {"asn": "65002", "peerState": "Established",
      "prefixReceived": 4}}}}}
  expect:
    global: {65002: [{up: true, local_as: 65001, received_prefix_count: 4}]}

- function: route.show
  args: {destination: 203.0.113.0/24}
  replies:
    table: >-
      {"vrfs": {"default": {"routes": {"203.0.113.0/24": {"routeType": "eBGP", "preference": 200, "metric": 0,
      "vias": [{"nexthopAddr": "192.0.2.2", "interface": "Vlan1"}]}}}}}
  expect:
    203.0.113.0/24: [{protocol: bgp, next_hop: 192.0.2.2, preference: 200}]
