# RESTCONF (RFC 8040) with the IETF's models: ietf-system, ietf-hardware, ietf-interfaces, ietf-ip and ietf-routing,
# and the IEEE's for LLDP. State is read from the `-state` trees of the first revisions, and from the one tree of NMDA.
driver: rest

options:
  host_meta: restconf
  # For a device that has no host-meta.
  root: /restconf
  ping: ''
  media_type: application/yang-data+json
  strip_modules: true
  messages:
    - ietf-restconf:errors/error/*/error-tag
    - ietf-restconf:errors/error/*/error-message
    - errors/error/*/error-tag
    - errors/error/*/error-message

functions:
  net.facts:
    fetch:
      name: {get: 'data/ietf-system:system/hostname', optional: true}
      state: {get: 'data/ietf-system:system-state', optional: true}
      hardware: {get: 'data/ietf-hardware:hardware', optional: true}
      main: {get: 'data/ietf-interfaces:interfaces', optional: true}
      old: {get: 'data/ietf-interfaces:interfaces-state', optional: true}
    rows:
      - each: {part: hardware.hardware.component}
        where: part.class | regex('chassis$')
        fields:
          vendor: part['mfg-name']
          model: part['model-name']
          serial_number: part['serial-num']
      - each: {system: "state['system-state'] or [{}]"}
        fields:
          hostname: name.hostname | regex('^[^.]+')
          fqdn: name.hostname
          model: system.platform.machine
          os_version: system.platform['os-release'] or system.platform['os-version']
          uptime: system.clock['boot-datetime'] | age
          interface_list: >-
            ((main.interfaces.interface | many) + (old['interfaces-state'].interface | many))
            | map(attribute='name') | unique(case_sensitive=true) | list

  net.interfaces:
    fetch: &interfaces
      main:
        get: data/ietf-interfaces:interfaces
      old:
        get: data/ietf-interfaces:interfaces-state
        optional: true
    # A later row takes the place of an earlier one of the same name.
    rows:
      - each: {item: main.interfaces.interface}
        fields:
          name: item.name
          description: item.description
          is_enabled: item.enabled != false and item['admin-status'] != 'down'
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
          is_enabled: config.enabled != false and item['admin-status'] != 'down'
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
        get: data/ieee802-dot1ab-lldp:lldp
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
        get: data/ietf-routing:routing
      old:
        get: data/ietf-routing:routing-state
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
