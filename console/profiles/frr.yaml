# FRRouting's vtysh. Tested against FRR 8.4.
driver: console

options:
  prompts:
    user: '^([\w.@/:-]+)>$'
    enabled: '^([\w.@/:-]+)#$'
    config: '^([\w.@/:-]+)\([\w .-]+\)#$'
  enable: enable
  setup: [no terminal paginate]
  comment: '!'
  typed_as: {'?': "\x16?"}
  errors: '^%(?!.*(?i:warning))|^(Error|Invalid|Malformed|Unknown|Cannot|Can''t|Please specify)\b|is (already|not) running'
  unsolicited: '\d{4}[/-]\d\d[/-]\d\d \d\d:\d\d:\d\d(\.\d+)? (\[\w+\] \w+|[A-Z]+): '
  config:
    running: show running-config
    startup: show startup-config
    ignore: '^(Building configuration|Current configuration|frr version )'
    enter: configure terminal
    replace: true
    save_confirmed: write memory
    forbidden: '^(do|quit|write|copy)\b'
    sections: '^(interface|router|vrf|route-map|key chain|line|bfd|segment-routing|mpls ldp|pbr-map|nexthop-group)\b'
    single: >-
      ^(hostname|domainname|description|bandwidth|bgp router-id|(ip|ospf) router-id|timers bgp|maximum-paths(?= \d)|set
      (local-preference|metric|weight)|ip ospf (cost|area|network|priority)|neighbor
      \S+ (description|remote-as|password|update-source|timers connect|timers(?= \d)))(?= )
    absent_unless_shown: >-
      ^(shutdown$|description\b|(ip|ipv6) (address|route) [\da-f.:]+/\d|network [\da-f.:]+/\d|(interface|vrf|route-map)
      \S+|router (bgp \d+|ospf|rip)$|(ip|ipv6) prefix-list \S+( seq \d+)?$|neighbor \S+( shutdown| description.*| remote-as \d+)?$)

functions:
  # FRR knows neither a serial number nor its uptime.
  net.facts:
    fetch:
      version: {command: show version}
      interfaces: {command: show interface vrf all json, json: true}
    fields:
      hostname: version | regex('^\\S+ \\S+ \\((.*?)\\)')
      fqdn: version | regex('^\\S+ \\S+ \\((.*?)\\)')
      vendor: "'FRRouting'"
      model: version | regex(' on (\\w+)')
      os_version: version | regex('^\\S+ (\\S+)')
      interface_list: interfaces | items | map(attribute='key') | list

  net.interfaces:
    fetch:
      interfaces: {command: show interface vrf all json, json: true}
    each: {item: interfaces | items}
    fields:
      name: item.key
      description: item.value.description
      is_up: item.value.operationalStatus == 'up'
      is_enabled: item.value.administrativeStatus == 'up'
      mac_address: item.value.hardwareAddress
      mtu: item.value.mtu
      speed: item.value.speed

  net.ipaddrs:
    fetch:
      interfaces: {command: show interface vrf all json, json: true}
    each: {item: interfaces | items, ip: item.value.ipAddresses}
    fields: {interface: item.key, address: ip.address}

  bgp.neighbors:
    fetch:
      vrfs: {command: show bgp vrf all neighbors json, json: true}
    each:
      vrf: vrfs | items
      entry: vrf.value | items
      peer: entry.value
      families: "[peer.addressFamilyInfo | items | map(attribute='value') | list]"
    where: peer.bgpState is defined
    fields:
      up: peer.bgpState == 'Established'
      routing_table: vrf.key
      remote_address: peer.bgpNeighborAddr or entry.key
      remote_as: peer.remoteAs
      remote_port: peer.portForeign
      router_id: peer.remoteRouterId
      local_address: peer.hostLocal
      local_address_configured: peer.updateSource is defined
      local_as: peer.localAs
      local_port: peer.portLocal
      multihop: (peer.externalBgpNbrMaxHopsAway or 1) > 1
      remove_private_as: families | selectattr('privateAsNumsRemovedInUpdatesToNbr') | list
      import_policy: families | map(attribute='routeMapForIncomingAdvertisements') | select | first
      export_policy: families | map(attribute='routeMapForOutgoingAdvertisements') | select | first
      connection_state: peer.bgpState
      last_event: peer.lastResetDueTo
      input_messages: peer.messageStats.totalRecv
      output_messages: peer.messageStats.totalSent
      input_updates: peer.messageStats.updatesRecv
      output_updates: peer.messageStats.updatesSent
      messages_queued_out: peer.messageStats.depthOutq
      holdtime: (peer.bgpTimerHoldTimeMsecs or 0) // 1000
      keepalive: (peer.bgpTimerKeepAliveIntervalMsecs or 0) // 1000
      configured_holdtime: (peer.bgpTimerConfiguredHoldTimeMsecs or -1000) // 1000
      configured_keepalive: (peer.bgpTimerConfiguredKeepAliveIntervalMsecs or -1000) // 1000
      flap_count: peer.connectionsDropped
      accepted_prefix_count: families | map(attribute='acceptedPrefixCounter') | select | sum
      advertised_prefix_count: families | map(attribute='sentPrefixCounter') | select | sum

  route.show:
    fetch:
      tables: {command: 'show {family} route vrf all {destination} json', json: true}
    each: {table: tables, prefix: table | items, route: prefix.value, hop: route.nexthops}
    fields:
      prefix: prefix.key
      protocol: route.protocol
      routing_table: route.vrfName
      next_hop: hop.ip
      outgoing_interface: hop.interfaceName
      current_active: route.selected
      last_active: route.selected
      selected_next_hop: hop.fib
      age: route.uptime | seconds
      preference: route.distance
      protocol_attributes: "{'metric': route.metric}"
