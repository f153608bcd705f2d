# Written in the format of public documentation, not recorded from a device.

- function: net.facts
  replies:
    version: |
      Cisco IOS XE Software, Version 17.09.04a
      sw1 uptime is 1 week, 1 day, 2 hours, 3 minutes
      cisco C9300-24T (X86) processor with 1331521K/6147K bytes of memory.
      Processor board ID FOC0000X0AB
    interfaces: &interfaces |
      GigabitEthernet1 is up, line protocol is up (connected)
        Hardware is Gigabit Ethernet, address is 0000.5e00.5301 (bia 0000.5e00.5301)
        Description: to spine1
        MTU 9000 bytes, BW 1000000 Kbit/sec, DLY 10 usec,
      Loopback0 is administratively down, line protocol is down
        Hardware is Loopback
        MTU 1514 bytes, BW 8000000 Kbit/sec, DLY 5000 usec,
    hosts: Default domain is example.com
  expect:
    hostname: sw1
    fqdn: sw1.example.com
    model: C9300-24T
    os_version: 17.09.04a
    serial_number: FOC0000X0AB
    uptime: 698580
    interface_list: [GigabitEthernet1, Loopback0]

- function: net.interfaces
  replies:
    interfaces: *interfaces
  expect:
    GigabitEthernet1: {is_up: true, description: to spine1, mac_address: '00:00:5E:00:53:01', mtu: 9000, speed: 1000}
    Loopback0: {is_up: false, is_enabled: false, mac_address: ''}

- function: net.ipaddrs
  replies:
    four: |
      Vlan10 is up, line protocol is up
        Internet address is 192.0.2.1/24
        Secondary address 198.51.100.1/25
    six: |
      Vlan10 is up, line protocol is up
        IPv6 is enabled, link-local address is FE80::1
        Global unicast address(es):
          2001:DB8::1, subnet is 2001:DB8::/48
  expect:
    Vlan10:
      ipv4: {192.0.2.1: {prefix_length: 24}, 198.51.100.1: {prefix_length: 25}}
      ipv6: {'fe80::1': {prefix_length: 64}, '2001:db8::1': {prefix_length: 48}}

- function: net.arp
  replies:
    entries: |
      Protocol  Address          Age (min)  Hardware Addr   Type   Interface
      Internet  192.0.2.1               -   0000.5e00.5301  ARPA   Vlan10
      Internet  192.0.2.2               3   0000.5e00.5302  ARPA   Vlan10
  expect:
    [{ip: 192.0.2.1, age: -1}, {interface: Vlan10, mac: '00:00:5E:00:53:02', age: 180}]

- function: net.lldp
  replies:
    neighbors: |
      Local Intf: Gi1/0/1
      Chassis id: 0000.5e00.5302
      Port id: Ethernet1
      System Name: spine1

      System Description:
      A spine

      System Capabilities: B,R
      Enabled Capabilities: R
  expect:
    GigabitEthernet1/0/1:
      - remote_port: Ethernet1
        remote_system_description: A spine
        remote_system_capab: [bridge, router]
        remote_system_enable_capab: [router]

- function: net.mac
  replies:
    entries: |
      Vlan    Mac Address       Type        Ports
       All    0100.0ccc.cccc    STATIC      CPU
        10    0000.5e00.5302    DYNAMIC     Gi1/0/1
  expect:
    [{vlan: 0, static: true}, {vlan: 10, interface: Gi1/0/1, static: false}]

- function: bgp.neighbors
  replies:
    peers: |
      BGP neighbor is 192.0.2.2,  vrf red,  remote AS 65002, external link
        BGP version 4, remote router ID 203.0.113.2
        BGP state = Established, up for 1d02h
        Last read 00:00:04, last write 00:00:02, hold time is 90, keepalive interval is 30 seconds
          Updates:                2          5
          Total:                 40         43
          Prefixes Current:               1          4 (Consumes 544 bytes)
        Local Policy Denied Prefixes:    --------    -------
          Total:                                7          0
        Connections established 3; dropped 2
      Local host: 192.0.2.1, Local port: 179
      Foreign host: 192.0.2.2, Foreign port: 40000
  expect:
    red:
      65002: [{up: true, holdtime: 90, input_messages: 43, accepted_prefix_count: 4, flap_count: 2, remote_port: 40000}]

- function: route.show
  args: {destination: 203.0.113.9}
  replies:
    routes: |
      Routing entry for 203.0.113.0/24
        Known via "ospf 1", distance 110, metric 2, type intra area
        Routing Descriptor Blocks:
        * 192.0.2.2, from 203.0.113.2, 00:01:02 ago, via Vlan10
            Route metric is 2, traffic share count is 1
          192.0.2.3, from 203.0.113.3, 00:01:02 ago, via Vlan10
            Route metric is 2, traffic share count is 1
  expect:
    203.0.113.0/24: [{protocol: ospf, next_hop: 192.0.2.2, age: 62}, {outgoing_interface: Vlan10, preference: 110}]
