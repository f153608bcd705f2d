# Juniper's Junos, through its own operational RPCs.
driver: netconf

options:
  dialect: junos
  ping: <get-system-uptime-information/>

functions:
  net.facts:
    fetch:
      software: {rpc: <get-software-information/>}
      chassis: {rpc: <get-chassis-inventory/>, optional: true}
      uptime: {rpc: <get-system-uptime-information/>, optional: true}
      names: {rpc: <get-interface-information><terse/></get-interface-information>}
      domain:
        rpc: <get-configuration><configuration><system><domain-name/></system></configuration></get-configuration>
        optional: true
    # A stack or a cluster answers once for each member, and the first speaks for all.
    each:
      system: "[(software['multi-routing-engine-results']['multi-routing-engine-item'] | many | first) or software]"
      clock: "[(uptime['multi-routing-engine-results']['multi-routing-engine-item'] | many | first) or uptime or {}]"
      box: "[(chassis['multi-routing-engine-results']['multi-routing-engine-item'] | many | first) or chassis or {}]"
    fields:
      vendor: "'Juniper'"
      hostname: system['software-information']['host-name']
      fqdn: >-
        [system['software-information']['host-name'], domain.configuration.system['domain-name']] | select | join('.')
      model: (system['software-information']['product-model'] or '') | upper
      os_version: >-
        system['software-information']['junos-version']
        or (system['software-information']['package-information'] | many | first).comment | regex('\\[(.+)\\]')
      serial_number: box['chassis-inventory'].chassis['serial-number']
      uptime: clock['system-uptime-information']['system-booted-time']['time-length@seconds']
      interface_list: names['interface-information']['physical-interface'] | many | map(attribute='name') | list

  net.interfaces:
    fetch: &interfaces
      state: {rpc: <get-interface-information/>}
    each: {item: "state['interface-information']['physical-interface']"}
    fields:
      name: item.name
      description: item.description
      is_enabled: item['admin-status'] == 'up'
      is_up: item['oper-status'] == 'up'
      mac_address: item['current-physical-address'] if item['current-physical-address'] != 'Unspecified'
      mtu: item.mtu
      speed: >-
        (item.speed | regex('([\\d.]+) ?[Gg]bps') | float) * 1000 if item.speed | regex('\\d ?[Gg]bps')
        else item.speed | regex('(\\d+) ?[Mm]bps')
      last_flapped: item['interface-flapped@seconds'] if item['interface-flapped'] != 'Never'

  net.ipaddrs:
    fetch:
      state: {rpc: <get-interface-information><terse/></get-interface-information>}
    each:
      item: state['interface-information']['physical-interface']
      unit: item['logical-interface']
      family: unit['address-family']
      address: family['interface-address']
    where: family['address-family-name'] in ['inet', 'inet6']
    fields:
      interface: unit.name
      address: address['ifa-local']
      # A host address is written with no length.
      prefix_length: 32 if family['address-family-name'] == 'inet' else 128

  net.arp:
    fetch:
      state: {rpc: <get-arp-table-information><no-resolve/></get-arp-table-information>}
    each: {entry: "state['arp-table-information']['arp-table-entry']"}
    fields:
      interface: entry['interface-name']
      ip: entry['ip-address']
      mac: entry['mac-address']

  net.lldp:
    fetch:
      state: {rpc: <get-lldp-neighbors-information/>}
    each: {peer: "state['lldp-neighbors-information']['lldp-neighbor-information']"}
    fields:
      interface: peer['lldp-local-port-id'] or peer['lldp-local-interface']
      parent_interface: peer['lldp-local-parent-interface-name'] | regex('^[^-].*')
      remote_chassis_id: peer['lldp-remote-chassis-id']
      remote_port: peer['lldp-remote-port-id']
      remote_port_description: peer['lldp-remote-port-description']
      remote_system_name: peer['lldp-remote-system-name']

  # Switches answer in the first form if they have Enhanced Layer 2 Software, and otherwise in the second.
  net.mac:
    fetch:
      state: {rpc: <get-ethernet-switching-table-information/>}
    rows:
      - each:
          vlan: state['l2ng-l2ald-rtb-macdb']['l2ng-l2ald-mac-entry-vlan']
          entry: vlan['l2ng-mac-entry'] or vlan
        where: entry['l2ng-l2-mac-address']
        fields:
          mac: entry['l2ng-l2-mac-address']
          interface: entry['l2ng-l2-mac-logical-interface']
          vlan: vlan['l2ng-l2-vlan-id']
          static: entry['l2ng-l2-mac-flags'] == 'S'
          active: true
      - each:
          entry: state['ethernet-switching-table-information']['ethernet-switching-table']['mac-table-entry']
        where: entry['mac-type'] != 'Flood'
        fields:
          mac: entry['mac-address']
          interface: entry['mac-interface'] or entry['mac-interfaces-list']['mac-interfaces']
          vlan: entry['mac-vlan-tag']
          static: entry['mac-type'] == 'Static'
          active: true

  bgp.neighbors:
    fetch:
      state: {rpc: <get-bgp-neighbor-information/>}
    each:
      peer: state['bgp-information']['bgp-peer']
      ribs: "[peer['bgp-rib'] | many]"
      flags: "[(peer['bgp-option-information']['bgp-options'] or '') | split | list]"
    fields:
      up: peer['peer-state'] == 'Established'
      connection_state: peer['peer-state']
      previous_connection_state: peer['last-state']
      last_event: peer['last-event']
      routing_table: peer['peer-cfg-rti']
      router_id: peer['peer-id']
      local_as: peer['local-as']
      remote_as: peer['peer-as']
      local_address: peer['local-address'] | regex('^[0-9a-f.:]+')
      local_port: peer['local-address'] | regex('\\+(\\d+)')
      remote_address: peer['peer-address'] | regex('^[^+]+')
      remote_port: peer['peer-address'] | regex('\\+(\\d+)')
      local_address_configured: "'LocalAddress' in flags"
      multihop: "'Multihop' in flags"
      multipath: "'Multipath' in flags"
      remove_private_as: "'RemovePrivateAS' in flags"
      import_policy: peer['bgp-option-information']['import-policy']
      export_policy: peer['bgp-option-information']['export-policy']
      input_messages: peer['input-messages']
      output_messages: peer['output-messages']
      input_updates: peer['input-updates']
      output_updates: peer['output-updates']
      holdtime: peer['active-holdtime']
      configured_holdtime: peer['bgp-option-information'].holdtime
      keepalive: peer['keepalive-interval']
      flap_count: peer['flap-count']
      active_prefix_count: ribs | map(attribute='active-prefix-count') | select | map('int') | sum if ribs
      received_prefix_count: ribs | map(attribute='received-prefix-count') | select | map('int') | sum if ribs
      accepted_prefix_count: ribs | map(attribute='accepted-prefix-count') | select | map('int') | sum if ribs
      suppressed_prefix_count: ribs | map(attribute='suppressed-prefix-count') | select | map('int') | sum if ribs
      advertised_prefix_count: ribs | map(attribute='advertised-prefix-count') | select | map('int') | sum if ribs

  route.show:
    fetch:
      state: {rpc: "<get-route-information><destination>{destination}</destination></get-route-information>"}
    each:
      table: state['route-information']['route-table']
      route: table.rt
      entry: route['rt-entry']
      hop: entry.nh or [{}]
    fields:
      prefix: "[route['rt-destination'], route['rt-prefix-length']] | select | join('/')"
      protocol: entry['protocol-name']
      routing_table: table['table-name']
      next_hop: hop.to
      outgoing_interface: hop.via or hop['nh-local-interface']
      selected_next_hop: hop['selected-next-hop'] is defined
      current_active: entry['current-active'] is defined
      last_active: entry['last-active'] is defined
      age: entry['age@seconds']
      preference: entry.preference
      protocol_attributes: >-
        {'as_path': entry['as-path'], 'local_preference': (entry['local-preference'] or -1) | int,
        'metric': (entry.med or -1) | int, 'remote_address': entry['learned-from'] or ''}
        if entry['protocol-name'] == 'BGP'
