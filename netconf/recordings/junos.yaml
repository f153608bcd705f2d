# Written in the shape of Junos's replies. No device sent these.

- function: net.facts
  replies:
    software: |
      <rpc-reply><multi-routing-engine-results><multi-routing-engine-item><re-name>fpc0</re-name><software-information>
        <host-name>ex1</host-name><product-model>ex4300-48t</product-model>
        <package-information><name>junos</name><comment>JUNOS Base OS boot [12.3R12]</comment></package-information>
      </software-information></multi-routing-engine-item></multi-routing-engine-results></rpc-reply>
    names: <rpc-reply><interface-information/></rpc-reply>
  expect: {vendor: Juniper, hostname: ex1, fqdn: ex1, model: EX4300-48T, os_version: 12.3R12, uptime: -1}

- function: net.facts
  replies:
    software: |
      <rpc-reply><software-information>
        <host-name>mx1</host-name><product-model>mx204</product-model><junos-version>22.4R3</junos-version>
      </software-information></rpc-reply>
    chassis: <rpc-reply><chassis-inventory><chassis><serial-number>JN1</serial-number></chassis></chassis-inventory></rpc-reply>
    domain: <rpc-reply><configuration><system><domain-name>example.net</domain-name></system></configuration></rpc-reply>
    uptime: |
      <rpc-reply xmlns:junos="http://xml.juniper.net/junos/22.4R3/junos"><system-uptime-information><system-booted-time>
        <time-length junos:seconds="3660">01:01:00</time-length>
      </system-booted-time></system-uptime-information></rpc-reply>
    names: &interfaces |
      <rpc-reply xmlns:junos="http://xml.juniper.net/junos/22.4R3/junos"><interface-information>
        <physical-interface><name>
      xe-0/0/0
      </name><admin-status junos:format="Enabled">up</admin-status><oper-status>up</oper-status><mtu>1514</mtu>
          <speed>10Gbps</speed><current-physical-address>00:00:5e:00:53:01</current-physical-address>
          <interface-flapped junos:seconds="120">2025-01-01 00:00:00 UTC (00:02:00 ago)</interface-flapped>
          <logical-interface><name>xe-0/0/0.0</name><address-family><address-family-name>inet</address-family-name>
            <interface-address><ifa-local>192.0.2.1/30</ifa-local></interface-address></address-family></logical-interface>
        </physical-interface>
        <physical-interface><name>lo0</name><admin-status>up</admin-status><oper-status>up</oper-status>
          <mtu>Unlimited</mtu><interface-flapped junos:seconds="0">Never</interface-flapped>
          <logical-interface><name>lo0.0</name><address-family><address-family-name>inet</address-family-name>
            <interface-address><ifa-local>203.0.113.1</ifa-local></interface-address></address-family></logical-interface>
        </physical-interface>
      </interface-information></rpc-reply>
  expect:
    {fqdn: mx1.example.net, model: MX204, os_version: 22.4R3, serial_number: JN1, uptime: 3660,
     interface_list: [xe-0/0/0, lo0]}

- function: net.interfaces
  replies: {state: *interfaces}
  expect:
    xe-0/0/0: {is_up: true, is_enabled: true, mtu: 1514, speed: 10000, last_flapped: 120, mac_address: "00:00:5E:00:53:01"}
    lo0: {mtu: -1, speed: -1, last_flapped: -1}

- function: net.ipaddrs
  replies: {state: *interfaces}
  expect:
    xe-0/0/0.0: {ipv4: {192.0.2.1: {prefix_length: 30}}}
    lo0.0: {ipv4: {203.0.113.1: {prefix_length: 32}}}

- function: net.arp
  replies:
    state: |
      <rpc-reply><arp-table-information><arp-table-entry>
        <mac-address>00:00:5e:00:53:02</mac-address><ip-address>192.0.2.2</ip-address><interface-name>xe-0/0/0.0</interface-name>
      </arp-table-entry></arp-table-information></rpc-reply>
  expect: [{interface: xe-0/0/0.0, ip: 192.0.2.2, mac: "00:00:5E:00:53:02"}]

- function: net.lldp
  replies:
    state: |
      <rpc-reply><lldp-neighbors-information><lldp-neighbor-information>
        <lldp-local-port-id>xe-0/0/0</lldp-local-port-id><lldp-local-parent-interface-name>-</lldp-local-parent-interface-name>
        <lldp-remote-port-id>Eth1</lldp-remote-port-id><lldp-remote-system-name>leaf1</lldp-remote-system-name>
      </lldp-neighbor-information></lldp-neighbors-information></rpc-reply>
  expect:
    xe-0/0/0: [{parent_interface: "", remote_port: Eth1, remote_system_name: leaf1}]

- function: net.mac
  replies:
    state: |
      <rpc-reply><l2ng-l2ald-rtb-macdb><l2ng-l2ald-mac-entry-vlan><l2ng-l2-vlan-id>10</l2ng-l2-vlan-id><l2ng-mac-entry>
        <l2ng-l2-mac-address>00:00:5e:00:53:09</l2ng-l2-mac-address><l2ng-l2-mac-flags>D</l2ng-l2-mac-flags>
        <l2ng-l2-mac-logical-interface>ge-0/0/1.0</l2ng-l2-mac-logical-interface>
      </l2ng-mac-entry></l2ng-l2ald-mac-entry-vlan></l2ng-l2ald-rtb-macdb></rpc-reply>
  expect: [{mac: "00:00:5E:00:53:09", vlan: 10, interface: ge-0/0/1.0, static: false}]

- function: net.mac
  replies:
    state: |
      <rpc-reply><ethernet-switching-table-information><ethernet-switching-table>
        <mac-table-entry><mac-address>*</mac-address><mac-type>Flood</mac-type></mac-table-entry>
        <mac-table-entry><mac-address>00:00:5e:00:53:0a</mac-address><mac-type>Static</mac-type>
          <mac-interfaces-list><mac-interfaces>ge-0/0/2.0</mac-interfaces></mac-interfaces-list></mac-table-entry>
      </ethernet-switching-table></ethernet-switching-table-information></rpc-reply>
  expect: [{mac: "00:00:5E:00:53:0A", vlan: -1, interface: ge-0/0/2.0, static: true}]

- function: bgp.neighbors
  replies:
    state: |
      <rpc-reply><bgp-information><bgp-peer>
        <peer-address>192.0.2.2+179</peer-address><peer-as>65002</peer-as><local-address>192.0.2.1+60001</local-address>
        <local-as>65001</local-as><peer-cfg-rti>master</peer-cfg-rti><peer-state>Established</peer-state>
        <bgp-option-information><bgp-options>Preference LocalAddress</bgp-options><holdtime>90</holdtime></bgp-option-information>
        <bgp-rib><received-prefix-count>3</received-prefix-count></bgp-rib>
        <bgp-rib><received-prefix-count>4</received-prefix-count></bgp-rib>
      </bgp-peer></bgp-information></rpc-reply>
  expect:
    global:
      65002:
        - {up: true, remote_address: 192.0.2.2, remote_port: 179, local_address: 192.0.2.1, local_port: 60001,
           local_address_configured: true, multihop: false, configured_holdtime: 90, received_prefix_count: 7}

- function: route.show
  args: {destination: 198.51.100.7}
  replies:
    state: |
      <rpc-reply xmlns:junos="http://xml.juniper.net/junos/22.4R3/junos"><route-information><route-table>
        <table-name>inet.0</table-name><rt><rt-destination>198.51.100.0/24</rt-destination><rt-entry>
          <current-active/><protocol-name>BGP</protocol-name><preference>170</preference><age junos:seconds="60">00:01:00</age>
          <local-preference>100</local-preference><as-path>65002 I</as-path>
          <nh><selected-next-hop/><to>192.0.2.2</to><via>xe-0/0/0.0</via></nh>
        </rt-entry></rt>
      </route-table></route-information></rpc-reply>
  expect:
    198.51.100.0/24:
      - {protocol: BGP, next_hop: 192.0.2.2, current_active: true, last_active: false, age: 60, preference: 170,
         protocol_attributes: {local_preference: 100, as_path: 65002 I}}
