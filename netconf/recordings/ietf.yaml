# Written from the models, except where a comment names the device.

# netconfd 2.13, shortened.
- function: net.facts
  replies:
    system: |
      <rpc-reply><data><system-state xmlns="urn:ietf:params:xml:ns:yang:ietf-system">
        <yuma xmlns="http://yuma123.org/ns/yuma123-system">
          <sysName>localhost</sysName><sysNetconfServerId>netconfd 2.13-1</sysNetconfServerId>
          <uname><sysname>Linux</sysname><machine>x86_64</machine><nodename>vm</nodename></uname>
        </yuma>
      </system-state></data></rpc-reply>
    hardware: <rpc-reply><data></data></rpc-reply>
  expect: {hostname: vm, vendor: Yuma123, model: netconfd, os_version: 2.13-1, serial_number: "", interface_list: []}

- function: net.facts
  replies:
    system: |
      <rpc-reply><data>
        <system><hostname>pe1.example.net</hostname></system>
        <system-state><platform><os-release>7.1</os-release><machine>arm</machine></platform></system-state>
      </data></rpc-reply>
    hardware: |
      <rpc-reply><data><hardware xmlns:h="urn:ietf:params:xml:ns:yang:iana-hardware">
        <component><name>fan</name><class>h:fan</class><serial-num>F1</serial-num></component>
        <component><name>box</name><class>h:chassis</class><serial-num>C1</serial-num><mfg-name>Acme</mfg-name>
          <model-name>R100</model-name></component>
      </hardware></data></rpc-reply>
    main: &nmda |
      <rpc-reply><data><interfaces><interface>
        <name>eth0</name><description>core</description><admin-status>up</admin-status><oper-status>up</oper-status>
        <phys-address>00:00:5e:00:53:01</phys-address><speed>1000000000</speed>
        <ipv4><mtu>9000</mtu><address><ip>192.0.2.1</ip><netmask>255.255.255.192</netmask></address>
          <neighbor><ip>192.0.2.2</ip><link-layer-address>00:00:5e:00:53:02</link-layer-address></neighbor></ipv4>
        <ipv6><address><ip>2001:db8::1</ip><prefix-length>64</prefix-length></address></ipv6>
      </interface></interfaces></data></rpc-reply>
    old: &state |
      <rpc-reply><data><interfaces-state>
        <interface><name>eth0</name><admin-status>up</admin-status><oper-status>down</oper-status></interface>
        <interface><name>eth1</name><admin-status>down</admin-status><oper-status>down</oper-status></interface>
      </interfaces-state></data></rpc-reply>
  expect:
    {hostname: pe1, fqdn: pe1.example.net, vendor: Acme, model: R100, serial_number: C1, os_version: "7.1",
     interface_list: [eth0, eth1]}

- function: net.interfaces
  replies: {main: *nmda}
  expect:
    eth0: {is_up: true, is_enabled: true, description: core, mac_address: "00:00:5E:00:53:01", mtu: 9000, speed: 1000}

- function: net.interfaces
  replies: {main: *nmda, old: *state}
  expect:
    eth0: {is_up: false, is_enabled: true, description: core, mtu: 9000, speed: -1}
    eth1: {is_enabled: false, description: "", last_flapped: -1}

- function: net.ipaddrs
  replies: {main: *nmda}
  expect:
    eth0: {ipv4: {192.0.2.1: {prefix_length: 26}}, ipv6: {"2001:db8::1": {prefix_length: 64}}}

- function: net.arp
  replies: {main: *nmda}
  expect: [{interface: eth0, ip: 192.0.2.2, mac: "00:00:5E:00:53:02"}]

- function: net.lldp
  replies:
    state: |
      <rpc-reply><data><lldp><port><name>eth0</name><remote-systems-data>
        <chassis-id>00-00-5E-00-53-02</chassis-id><port-id>ge1</port-id><system-name>p1</system-name>
        <system-capabilities-supported>bridge router</system-capabilities-supported>
      </remote-systems-data></port><port><name>eth1</name></port></lldp></data></rpc-reply>
  expect:
    eth0:
      - {remote_chassis_id: "00:00:5E:00:53:02", remote_port: ge1, remote_system_name: p1,
         remote_system_capab: [bridge, router], remote_system_enable_capab: []}

- function: route.show
  args: {destination: 198.51.100.7}
  replies:
    main: |
      <rpc-reply><data><routing xmlns:rt="urn:ietf:params:xml:ns:yang:ietf-routing"><ribs><rib><name>ipv4</name><routes>
        <route><destination-prefix>198.51.100.0/24</destination-prefix><route-preference>5</route-preference>
          <source-protocol>rt:static</source-protocol><active/>
          <next-hop><next-hop-list>
            <next-hop><address>192.0.2.2</address></next-hop><next-hop><address>192.0.2.3</address></next-hop>
          </next-hop-list></next-hop></route>
      </routes></rib></ribs></routing></data></rpc-reply>
  expect:
    198.51.100.0/24:
      - {protocol: static, next_hop: 192.0.2.2, preference: 5, current_active: true, routing_table: ipv4}
      - {next_hop: 192.0.2.3}
