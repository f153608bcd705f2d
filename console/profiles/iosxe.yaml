# Cisco IOS-XE and IOS. Written from public documentation; it has not met a real device.
driver: console

options:
  prompts:
    user: '^([\w.@/:-]+)>$'
    enabled: '^([\w.@/:-]+)#$'
    config: '^([\w.@/:-]+)\([\w .:/-]+\)?#$'
  enable: enable
  setup: [terminal length 0, terminal width 511]
  comment: '!'
  typed_as: {'?': "\x16?"}
  errors: '^% ?(?!.*(?i:warning|not in table))(?![A-Z0-9_]+-\d-)\w|^(Command (authorization failed|rejected)|Bad mask)'
  # Without a time it counts only at the start of a line, since a config can quote a message.
  unsolicited: >-
    ((\d{6}: )?([*.]?[A-Z][a-z]{2} +\d+ (\d{4} )?[\d:.]+( \w+)?|\d[\dwdhy:]+):
    |^)%[A-Z0-9_]+(-[A-Z0-9_]+)?-\d-[A-Z0-9_]+:\s
  shows_log: '^\s*(do )?sh\w* log'
  config:
    running: show running-config
    startup: show startup-config
    ignore: '^(Building configuration|Current configuration|Using \d+ out of|ntp clock-period|startup-config is not present)'
    enter: configure terminal
    save: write memory
    timer:
      start: configure terminal revert timer {minutes}
      confirm: configure confirm
      cancel: configure revert now
      max_minutes: 120
      pending: {show: show archive config rollback timer, pattern: 'Timer value'}
      needs: {show: show archive, pattern: 'next archive file'}
    forbidden: '^do\b'
    sections: >-
      ^(interface|router|vlan \d|vrf definition|line|route-map|(ip|ipv6) access-list
      (?!log|res)|class-map|policy-map|key chain|ip dhcp pool|aaa group server)
    single: >-
      ^(hostname|description|name|mtu|bandwidth|speed|duplex|ip address(?= [\d.]+ [\d.]+$)|ip domain.name|banner \S+|snmp-server
      (location|contact)|switchport (mode|access vlan|voice vlan|trunk native vlan)|(bgp )?router-id|neighbor
      \S+ (description|remote-as|update-source))(?= )
    absent_unless_shown: >-
      ^(shutdown$|description\b|ip route [\d. ]+$|(ntp server|logging host) [\d.]+$|username \S+$|banner
      (motd|login|exec)$|interface (Loopback|Vlan|Tunnel|Port-channel)\d+$|route-map \S+$|ip access-list
      (standard|extended) \D\S*$|router (bgp|ospf) \d+$|neighbor [\d.]+( shutdown)?$)
    ordered: '^(ip|ipv6) access-list '
    blocks:
      - start: '^banner \S+ (\^C|\S)'

functions:
  net.facts:
    fetch:
      version: {command: show version}
      interfaces: {command: show interfaces, textfsm: iosxe/interfaces.textfsm}
      hosts: {command: show hosts, optional: true}
    each:
      name: version | regex('(?m)^\\s*(\\S+) uptime is') or ''
      domain: (hosts or '') | regex('Default domain is (?!not set)(\\S+)') or ''
    fields:
      hostname: name
      fqdn: name ~ ('.' ~ domain if domain else '')
      vendor: "'Cisco'"
      model: version | regex('(?mi)^cisco (\\S+) .*bytes of')
      os_version: version | regex('(?m)^Cisco IOS.*?Version ([^\\s,]+)')
      serial_number: version | regex('Processor board ID ([^\\s,]+)')
      uptime: version | regex('uptime is (.*)') | seconds
      interface_list: interfaces | map(attribute='name') | list

  net.interfaces:
    fetch:
      interfaces: {command: show interfaces, textfsm: iosxe/interfaces.textfsm}
    each: {item: interfaces}
    fields:
      name: item.name
      description: item.description
      is_up: item.protocol == 'up'
      is_enabled: "'administratively' not in item.state"
      mac_address: item.mac
      mtu: item.mtu
      speed: (item.kbits | int) / 1000 if item.kbits else none

  net.ipaddrs:
    fetch:
      four: {command: show ip interface, textfsm: iosxe/addresses.textfsm}
      six: {command: show ipv6 interface, textfsm: iosxe/addresses.textfsm, optional: true}
    each: {item: (four | many) + (six | many)}
    fields: {interface: item.interface, address: item.address, prefix_length: item.length or 64}

  net.arp:
    fetch:
      entries: {command: show ip arp, textfsm: iosxe/arp.textfsm}
    each: {item: entries}
    fields:
      interface: item.interface
      ip: item.ip
      mac: item.mac
      age: (item.minutes | int) * 60 if item.minutes else none

  net.lldp:
    fetch:
      neighbors: {command: show lldp neighbors detail, textfsm: iosxe/lldp.textfsm}
    each:
      item: neighbors
      long: >-
        {'Fa': 'FastEthernet', 'Gi': 'GigabitEthernet', 'Tw': 'TwoGigabitEthernet', 'Te': 'TenGigabitEthernet',
         'Twe': 'TwentyFiveGigE', 'Fo': 'FortyGigabitEthernet', 'Hu': 'HundredGigE', 'Et': 'Ethernet'}
      roles: >-
        [[['B', 'bridge'], ['R', 'router'], ['T', 'telephone'], ['C', 'docsis-cable-device'],
          ['W', 'wlan-access-point'], ['P', 'repeater'], ['S', 'station'], ['O', 'other']]]
    fields:
      interface: (long[item.kind] or item.kind) ~ item.number
      remote_chassis_id: item.chassis
      remote_port: item.port
      remote_port_description: item.port_description
      remote_system_name: item.name
      remote_system_description: item.description
      remote_system_capab: roles | selectattr('0', 'in', item.capable) | map(attribute='1') | list
      remote_system_enable_capab: roles | selectattr('0', 'in', item.enabled) | map(attribute='1') | list

  net.mac:
    fetch:
      entries: {command: show mac address-table, textfsm: iosxe/mac.textfsm}
    each: {item: entries}
    fields:
      mac: item.mac
      interface: item.port
      vlan: 0 if item.vlan == 'All' else item.vlan
      static: item.kind | lower != 'dynamic'
      active: true

  bgp.neighbors:
    fetch:
      peers: {command: show ip bgp all neighbors, textfsm: iosxe/bgp.textfsm}
    each: {peer: peers}
    fields:
      up: peer.state == 'Established'
      routing_table: peer.vrf or 'default'
      remote_address: peer.address
      remote_as: peer.remote_as
      remote_port: peer.remote_port
      router_id: peer.router_id
      local_address: peer.local_address
      local_port: peer.local_port
      multihop: peer.hops != ''
      import_policy: peer.import
      export_policy: peer.export
      connection_state: peer.state
      input_messages: peer.received
      output_messages: peer.sent
      input_updates: peer.updates_received
      output_updates: peer.updates_sent
      messages_queued_out: peer.queued
      holdtime: peer.holdtime
      keepalive: peer.keepalive
      flap_count: peer.dropped
      accepted_prefix_count: peer.prefixes_received | map('int') | sum
      advertised_prefix_count: peer.prefixes_sent | map('int') | sum

  # IPv4 in the global table.
  route.show:
    fetch:
      routes: {command: 'show ip route {address} {netmask}', textfsm: iosxe/routes.textfsm}
    each: {route: routes}
    fields:
      prefix: route.prefix
      protocol: route.protocol
      routing_table: "'default'"
      next_hop: route.hop
      outgoing_interface: route.interface
      current_active: true
      last_active: true
      selected_next_hop: true
      age: route.age | seconds
      preference: route.distance
      protocol_attributes: "{'metric': route.metric | int}"
