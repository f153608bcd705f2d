# OpenConfig's models of the system, platform, interfaces, LLDP and network instances.
driver: netconf

options:
  keys:
    protocol: [identifier, name]
    table: [protocol, address-family]
    acl-set: [name, type]

functions:
  net.facts:
    fetch:
      system:
        get: <system xmlns="http://openconfig.net/yang/system"><state/></system>
        optional: true
      platform:
        get: <components xmlns="http://openconfig.net/yang/platform"><component><name/><state/></component></components>
        optional: true
      names:
        get: <interfaces xmlns="http://openconfig.net/yang/interfaces"><interface><name/></interface></interfaces>
    rows:
      - each: {state: "[system.system.state or {}]"}
        fields:
          hostname: state.hostname
          fqdn: "[state.hostname, state['domain-name']] | select | join('.')"
          os_version: state['software-version']
          # In nanoseconds.
          uptime: (state['up-time'] | int) // 1000000000 if state['up-time']
          interface_list: names.interfaces.interface | many | map(attribute='name') | list
      - each: {part: platform.components.component}
        where: part.state.type | regex('CHASSIS$')
        fields:
          vendor: part.state['mfg-name']
          model: part.state['model-name'] or part.state['part-no']
          serial_number: part.state['serial-no']
          os_version: part.state['software-version']
      - each: {part: platform.components.component}
        where: part.state.type | regex('OPERATING_SYSTEM$')
        fields:
          os_version: part.state['software-version']

  net.interfaces:
    fetch: &interfaces
      state:
        get: <interfaces xmlns="http://openconfig.net/yang/interfaces"/>
    each:
      item: state.interfaces.interface
      speed: "[item.ethernet.state['negotiated-port-speed'] or item.ethernet.state['port-speed'] or '']"
    fields:
      name: item.name
      description: item.state.description or item.config.description
      is_enabled: item.state['admin-status'] == 'UP' if item.state['admin-status'] else item.config.enabled != 'false'
      is_up: item.state['oper-status'] == 'UP'
      mac_address: item.ethernet.state['mac-address'] or item.ethernet.state['hw-mac-address']
      mtu: item.state.mtu or item.config.mtu
      speed: (speed | regex('(\\d+)GB') | int) * 1000 if speed | regex('\\dGB') else speed | regex('(\\d+)MB')

  net.ipaddrs:
    fetch: *interfaces
    each:
      item: state.interfaces.interface
      unit: (item.subinterfaces.subinterface | many) + (item['routed-vlan'] | many)
      address: (unit.ipv4.addresses.address | many) + (unit.ipv6.addresses.address | many)
    fields:
      interface: &unit item.name ~ ('.' ~ unit.index if unit.index and unit.index != '0' else '')
      address: address.ip
      prefix_length: address.state['prefix-length'] or address.config['prefix-length']

  net.arp:
    fetch: *interfaces
    each:
      item: state.interfaces.interface
      unit: (item.subinterfaces.subinterface | many) + (item['routed-vlan'] | many)
      neighbor: unit.ipv4.neighbors.neighbor
    fields:
      interface: *unit
      ip: neighbor.ip
      mac: neighbor.state['link-layer-address']

  net.lldp:
    fetch:
      state:
        get: <lldp xmlns="http://openconfig.net/yang/lldp"><interfaces/></lldp>
    each: {item: state.lldp.interfaces.interface, peer: item.neighbors.neighbor}
    fields:
      interface: item.name
      remote_chassis_id: peer.state['chassis-id']
      remote_port: peer.state['port-id']
      remote_port_description: peer.state['port-description']
      remote_system_name: peer.state['system-name']
      remote_system_description: peer.state['system-description']
      remote_system_capab: >-
        peer.capabilities.capability | many
        | map(attribute='name') | map('regex', '(?:MAC_)?([^:]+)$') | map('lower') | map('replace', '_', '-') | list
      remote_system_enable_capab: >-
        peer.capabilities.capability | many | selectattr('state') | selectattr('state.enabled', 'eq', 'true')
        | map(attribute='name') | map('regex', '(?:MAC_)?([^:]+)$') | map('lower') | map('replace', '_', '-') | list

  net.mac:
    fetch:
      state:
        get: >-
          <network-instances xmlns="http://openconfig.net/yang/network-instance">
          <network-instance><name/><fdb/></network-instance></network-instances>
    each:
      instance: state['network-instances']['network-instance']
      entry: instance.fdb['mac-table'].entries.entry
    fields:
      mac: entry['mac-address']
      vlan: entry.vlan
      interface: entry.interface['interface-ref'].state.interface
      static: entry.state['entry-type'] == 'STATIC'
      active: true

  bgp.neighbors:
    fetch:
      state:
        get: >-
          <network-instances xmlns="http://openconfig.net/yang/network-instance"><network-instance><name/>
          <protocols><protocol><identifier/><name/><bgp><global><state/></global><neighbors/></bgp></protocol></protocols>
          </network-instance></network-instances>
    each:
      instance: state['network-instances']['network-instance']
      protocol: instance.protocols.protocol
      peer: protocol.bgp.neighbors.neighbor
      prefixes: "[peer['afi-safis']['afi-safi'] | many | selectattr('state') | map(attribute='state.prefixes') | select | list]"
    fields:
      up: peer.state['session-state'] == 'ESTABLISHED'
      connection_state: (peer.state['session-state'] or '') | title
      routing_table: "'default' if instance.name == 'DEFAULT' else instance.name"
      local_as: peer.state['local-as'] or protocol.bgp.global.state['as']
      remote_as: peer.state['peer-as']
      local_address: peer.transport.state['local-address']
      local_address_configured: peer.transport.config['local-address'] is defined
      local_port: peer.transport.state['local-port']
      remote_address: peer['neighbor-address']
      remote_port: peer.transport.state['remote-port']
      multihop: peer['ebgp-multihop'].state.enabled
      multipath: peer['use-multiple-paths'].state.enabled
      remove_private_as: peer.state['remove-private-as'] is defined
      import_policy: peer['apply-policy'].state['import-policy'] | many | join(' ')
      export_policy: peer['apply-policy'].state['export-policy'] | many | join(' ')
      input_updates: peer.state.messages.received.UPDATE
      output_updates: peer.state.messages.sent.UPDATE
      messages_queued_out: peer.state.queues.output
      holdtime: peer.timers.state['negotiated-hold-time']
      configured_holdtime: peer.timers.state['hold-time']
      configured_keepalive: peer.timers.state['keepalive-interval']
      received_prefix_count: prefixes | map(attribute='received') | select | map('int') | sum if prefixes
      active_prefix_count: prefixes | map(attribute='installed') | select | map('int') | sum if prefixes
      advertised_prefix_count: prefixes | map(attribute='sent') | select | map('int') | sum if prefixes

  # The forwarding table, so only the routes in use.
  route.show:
    fetch:
      state:
        get: >-
          <network-instances xmlns="http://openconfig.net/yang/network-instance">
          <network-instance><name/><afts/></network-instance></network-instances>
    each:
      instance: state['network-instances']['network-instance']
      route: (instance.afts['ipv4-unicast']['ipv4-entry'] | many) + (instance.afts['ipv6-unicast']['ipv6-entry'] | many)
      group: >-
        (instance.afts['next-hop-groups']['next-hop-group'] | many
        | selectattr('id', 'eq', route.state['next-hop-group']) | list) or [{}]
      member: group['next-hops']['next-hop'] or [{}]
      hop: (instance.afts['next-hops']['next-hop'] | many | selectattr('index', 'eq', member.index) | list) or [{}]
    fields:
      prefix: route.prefix
      protocol: (route.state['origin-protocol'] | regex('[^:]+$') or '') | lower | replace('directly_', '')
      next_hop: hop.state['ip-address']
      outgoing_interface: hop['interface-ref'].state.interface
      routing_table: instance.name
      current_active: true
      last_active: true
      selected_next_hop: true
