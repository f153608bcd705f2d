# The IETF's models: ietf-system, ietf-interfaces, ietf-ip, ietf-hardware and ietf-routing, with the IEEE's for LLDP.
# State is read from the separate `-state` trees of the first revisions, and from the one tree of the NMDA revisions.
driver: netconf

functions:
  net.facts:
    fetch:
      system:
        get: >-
          <system xmlns="urn:ietf:params:xml:ns:yang:ietf-system"><hostname/></system>
          <system-state xmlns="urn:ietf:params:xml:ns:yang:ietf-system"/>
        optional: true
      hardware:
        get: <hardware xmlns="urn:ietf:params:xml:ns:yang:ietf-hardware"/>
        optional: true
      main:
        get: <interfaces xmlns="urn:ietf:params:xml:ns:yang:ietf-interfaces"><interface><name/></interface></interfaces>
        optional: true
      old:
        get: >-
          <interfaces-state xmlns="urn:ietf:params:xml:ns:yang:ietf-interfaces">
          <interface><name/></interface></interfaces-state>
        optional: true
    rows:
      - each: {part: hardware.hardware.component}
        where: part.class | regex('chassis$')
        fields:
          vendor: part['mfg-name']
          model: part['model-name']
          serial_number: part['serial-num']
      - fields:
          hostname: system.system.hostname | regex('^[^.]+')
          fqdn: system.system.hostname
          model: system['system-state'].platform.machine
          os_version: system['system-state'].platform['os-release'] or system['system-state'].platform['os-version']
          uptime: system['system-state'].clock['boot-datetime'] | age
          interface_list: >-
            ((main.interfaces.interface | many) + (old['interfaces-state'].interface | many))
            | map(attribute='name') | unique(case_sensitive=true) | list
      # netconfd has a tree of its own in place of `platform` and `clock`.
      - each: {yuma: "system['system-state'].yuma"}
        fields:
          hostname: yuma.uname.nodename | regex('^[^.]+')
          fqdn: yuma.uname.nodename
          vendor: "'Yuma123'"
          model: yuma.sysNetconfServerId | regex('^\\S+')
          os_version: yuma.sysNetconfServerId | regex(' (\\S+)')
          uptime: yuma.sysBootDateTime | age

  net.interfaces:
    fetch: &interfaces
      main:
        get: <interfaces xmlns="urn:ietf:params:xml:ns:yang:ietf-interfaces"/>
      old:
        get: <interfaces-state xmlns="urn:ietf:params:xml:ns:yang:ietf-interfaces"/>
        optional: true
    # A later row takes the place of an earlier one of the same name.
    rows:
      - each: {item: main.interfaces.interface}
        fields:
          name: item.name
          description: item.description
          is_enabled: item.enabled != 'false' and item['admin-status'] != 'down'
          is_up: item['oper-status'] == 'up'
          mac_address: item['phys-address']
          mtu: item.ipv4.mtu or item.ipv6.mtu
          speed: (item.speed | float) / 1000000 if item.speed
          last_flapped: item['last-change'] | age
      - each:
          item: old['interfaces-state'].interface
          config: (main.interfaces.interface | many | selectattr('name', 'eq', item.name) | list) or [{}]
        fields:
          name: item.name
          description: config.description
          is_enabled: config.enabled != 'false' and item['admin-status'] != 'down'
          is_up: item['oper-status'] == 'up'
          mac_address: item['phys-address']
          mtu: item.ipv4.mtu or config.ipv4.mtu or item.ipv6.mtu or config.ipv6.mtu
          speed: (item.speed | float) / 1000000 if item.speed
          last_flapped: item['last-change'] | age

  net.ipaddrs:
    fetch: *interfaces
    each:
      item: (main.interfaces.interface | many) + (old['interfaces-state'].interface | many)
      address: (item.ipv4.address | many) + (item.ipv6.address | many)
      bits: "{'0': 0, '128': 1, '192': 2, '224': 3, '240': 4, '248': 5, '252': 6, '254': 7, '255': 8}"
      mask: "[(address.netmask or '') | split('.') | list]"
    fields:
      interface: item.name
      address: address.ip
      prefix_length: >-
        bits[mask[0]] + bits[mask[1]] + bits[mask[2]] + bits[mask[3]] if address.netmask else address['prefix-length']

  net.arp:
    fetch: *interfaces
    each:
      item: old['interfaces-state'].interface or main.interfaces.interface
      neighbor: item.ipv4.neighbor
    fields:
      interface: item.name
      ip: neighbor.ip
      mac: neighbor['link-layer-address']

  net.lldp:
    fetch:
      state:
        get: <lldp xmlns="urn:ieee:std:802.1AB:yang:ieee802-dot1ab-lldp"/>
    each: {port: state.lldp.port, peer: "port['remote-systems-data']"}
    fields:
      interface: port.name
      remote_chassis_id: peer['chassis-id']
      remote_port: peer['port-id']
      remote_port_description: peer['port-desc']
      remote_system_name: peer['system-name']
      remote_system_description: peer['system-description']
      remote_system_capab: (peer['system-capabilities-supported'] or '') | split | list
      remote_system_enable_capab: (peer['system-capabilities-enabled'] or '') | split | list

  route.show:
    fetch:
      main:
        get: <routing xmlns="urn:ietf:params:xml:ns:yang:ietf-routing"><ribs/></routing>
      old:
        get: <routing-state xmlns="urn:ietf:params:xml:ns:yang:ietf-routing"><ribs/></routing-state>
        optional: true
    each:
      rib: old['routing-state'].ribs.rib or main.routing.ribs.rib
      route: rib.routes.route
      hop: route['next-hop']['next-hop-list']['next-hop'] or route['next-hop'] or [{}]
    fields:
      prefix: route['destination-prefix']
      protocol: route['source-protocol'] | regex('[^:]+$')
      next_hop: hop['next-hop-address'] or hop.address
      outgoing_interface: hop['outgoing-interface']
      routing_table: rib.name
      preference: route['route-preference']
      age: route['last-updated'] | age
      current_active: route.active is defined
      last_active: route.active is defined
      selected_next_hop: route.active is defined
