# Arista EOS. Written from public documentation; it has not met a real device.
driver: console

options:
  prompts:
    user: '^([\w.@/:-]+)(?:\(s\d\))?>$'
    enabled: '^([\w.@/:-]+)(?:\(s\d\))?#$'
    config: '^([\w.@/:-]+)(?:\(s\d\))?\(config[^#]*#$'
  enable: enable
  setup: [terminal length 0, terminal width 32767]
  comment: '!'
  typed_as: {'?': "\x16?"}
  errors: '^% '
  unsolicited: '([A-Z][a-z]{2} +\d+ [\d:]+|\d{4}-\d\d-\d\dT\S+) \S+ [\w-]+: (\d+: )?%[A-Z0-9_]+-\d-[A-Z0-9_]+: '
  shows_log: '^\s*sh\w* log'
  config:
    running: show running-config
    startup: show startup-config
    save: write memory
    # Within a session these act at once, even under test=True.
    forbidden: '^(com|comm|commi|commit|abort|conf|config|configure|do|reload|write|copy|delete|bash|clear)( |$)'
    sections: '^(interface|router|vlan \d|vrf instance|management|route-map|(ip|ipv6) access-list|mlag configuration)'
    blocks:
      - {start: '^banner (?:login|motd)$', end: EOF}
    session:
      enter: configure session {name}
      clear: rollback clean-config
      show: show session-config named {name}
      diff: show session-config named {name} diffs
      commit: configure session {name} commit
      abort: configure session {name} abort
      checkpoint: copy running-config flash:sylvite-rollback
      rollback: configure replace flash:sylvite-rollback
    timer:
      start: configure session {name} commit timer {time}
      confirm: configure session {name} commit
      cancel: configure session {name} abort
      pending: {show: show configuration sessions, pattern: 'pendingCommitTimer'}

functions:
  net.facts:
    fetch:
      version: {command: show version | json, json: true}
      names: {command: show hostname | json, json: true}
      state: {command: show interfaces | json, json: true}
    fields:
      hostname: names.hostname
      fqdn: names.fqdn
      vendor: "'Arista'"
      model: version.modelName
      os_version: version.version
      serial_number: version.serialNumber
      uptime: version.uptime
      interface_list: state.interfaces | items | map(attribute='key') | list

  net.interfaces:
    fetch:
      state: {command: show interfaces | json, json: true}
    each: {item: state.interfaces | items}
    fields:
      name: item.key
      description: item.value.description
      is_up: item.value.lineProtocolStatus == 'up'
      is_enabled: item.value.interfaceStatus != 'disabled'
      mac_address: item.value.physicalAddress
      mtu: item.value.mtu
      speed: (item.value.bandwidth or 0) / 1000000

  net.ipaddrs:
    fetch:
      four: {command: show ip interface | json, json: true}
      six: {command: show ipv6 interface | json, json: true, optional: true}
    rows:
      - each:
          item: four.interfaces | items
          held: item.value.interfaceAddress
          ip: (held.primaryIp | many) + (held.secondaryIpsOrderedList | many)
        where: ip.address != '0.0.0.0'
        fields: {interface: item.key, address: ip.address, prefix_length: ip.maskLen}
      - each: {item: six.interfaces | items, ip: (item.value.linkLocal | many) + (item.value.addresses | many)}
        fields: {interface: item.key, address: ip.address, prefix_length: "ip.subnet | regex('/(\\\\d+)')"}

  net.arp:
    fetch:
      arp: {command: show ip arp | json, json: true}
    each: {item: arp.ipV4Neighbors}
    fields: {interface: item.interface, ip: item.address, mac: item.hwAddress, age: item.age}

  net.lldp:
    fetch:
      lldp: {command: show lldp neighbors detail | json, json: true}
    each: {port: lldp.lldpNeighbors | items, item: port.value.lldpNeighborInfo}
    fields:
      interface: port.key
      remote_chassis_id: item.chassisId
      remote_port: (item.neighborInterfaceInfo.interfaceId or '') | trim('"')
      remote_port_description: item.neighborInterfaceInfo.interfaceDescription
      remote_system_name: item.systemName
      remote_system_description: item.systemDescription
      remote_system_capab: item.systemCapabilities | items | map(attribute='key') | list
      remote_system_enable_capab: item.systemCapabilities | items | selectattr('value') | map(attribute='key') | list

  net.mac:
    fetch:
      table: {command: show mac address-table | json, json: true}
    each: {item: table.unicastTable.tableEntries}
    fields:
      mac: item.macAddress
      interface: item.interface
      vlan: item.vlanId
      static: item.entryType == 'static'
      active: true
      moves: item.moves
      last_move: item.lastMove

  bgp.neighbors:
    fetch:
      bgp: {command: show ip bgp summary vrf all | json, json: true}
    each: {vrf: bgp.vrfs | items, peer: vrf.value.peers | items}
    fields:
      up: peer.value.peerState == 'Established'
      routing_table: vrf.key
      remote_address: peer.key
      remote_as: peer.value.asn
      local_as: vrf.value.asn
      connection_state: peer.value.peerState
      input_messages: peer.value.msgReceived
      output_messages: peer.value.msgSent
      messages_queued_out: peer.value.outMsgQueue
      received_prefix_count: peer.value.prefixReceived
      accepted_prefix_count: peer.value.prefixAccepted

  route.show:
    fetch:
      table: {command: 'show {family} route vrf all {destination} | json', json: true}
    each: {vrf: table.vrfs | items, route: vrf.value.routes | items, hop: "route.value.vias or [{}]"}
    fields:
      prefix: route.key
      protocol: "'bgp' if 'BGP' in route.value.routeType else route.value.routeType | lower"
      routing_table: vrf.key
      next_hop: hop.nexthopAddr
      outgoing_interface: hop.interface
      current_active: true
      last_active: true
      selected_next_hop: true
      preference: route.value.preference
      protocol_attributes: "{'metric': route.value.metric}"
