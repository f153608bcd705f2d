# Written from the models. No device sent these.

- function: net.facts
  replies:
    system: |
      <rpc-reply><data><system><state>
        <hostname>leaf1</hostname><domain-name>example.net</domain-name><up-time>90000000000</up-time>
      </state></system></data></rpc-reply>
    platform: |
      <rpc-reply><data><components xmlns:t="http://openconfig.net/yang/platform-types">
        <component><name>box</name><state><type>t:CHASSIS</type><mfg-name>Acme</mfg-name><part-no>S48</part-no>
          <serial-no>C1</serial-no></state></component>
        <component><name>os</name><state><type>t:OPERATING_SYSTEM</type><software-version>4.2</software-version></state>
        </component>
      </components></data></rpc-reply>
    names: &interfaces |
      <rpc-reply><data><interfaces xmlns:e="http://openconfig.net/yang/interfaces/ethernet">
        <interface><name>Eth1</name>
          <state><description>spine</description><mtu>9100</mtu><admin-status>UP</admin-status><oper-status>UP</oper-status></state>
          <ethernet><state><mac-address>00:00:5e:00:53:01</mac-address><port-speed>e:SPEED_100GB</port-speed></state></ethernet>
          <subinterfaces>
            <subinterface><index>0</index><ipv4>
              <addresses><address><ip>192.0.2.1</ip><state><prefix-length>31</prefix-length></state></address></addresses>
              <neighbors><neighbor><ip>192.0.2.0</ip>
                <state><link-layer-address>00:00:5e:00:53:02</link-layer-address></state></neighbor></neighbors>
            </ipv4></subinterface>
            <subinterface><index>7</index><ipv6>
              <addresses><address><ip>2001:db8::1</ip><config><prefix-length>64</prefix-length></config></address></addresses>
            </ipv6></subinterface>
          </subinterfaces></interface>
        <interface><name>Eth2</name><config><enabled>false</enabled></config>
          <ethernet><state><port-speed>e:SPEED_2500MB</port-speed></state></ethernet></interface>
      </interfaces></data></rpc-reply>
  expect:
    {hostname: leaf1, fqdn: leaf1.example.net, vendor: Acme, model: S48, serial_number: C1, os_version: "4.2", uptime: 90,
     interface_list: [Eth1, Eth2]}

- function: net.interfaces
  replies: {state: *interfaces}
  expect:
    Eth1: {is_up: true, is_enabled: true, description: spine, mtu: 9100, speed: 100000, mac_address: "00:00:5E:00:53:01"}
    Eth2: {is_up: false, is_enabled: false, speed: 2500}

- function: net.ipaddrs
  replies: {state: *interfaces}
  expect:
    Eth1: {ipv4: {192.0.2.1: {prefix_length: 31}}}
    Eth1.7: {ipv6: {"2001:db8::1": {prefix_length: 64}}}

- function: net.arp
  replies: {state: *interfaces}
  expect: [{interface: Eth1, ip: 192.0.2.0, mac: "00:00:5E:00:53:02"}]

- function: net.lldp
  replies:
    state: |
      <rpc-reply><data><lldp xmlns:t="http://openconfig.net/yang/lldp/types"><interfaces><interface><name>Eth1</name>
        <neighbors><neighbor><id>1</id><state><system-name>spine1</system-name><port-id>Eth9</port-id></state>
          <capabilities>
            <capability><name>t:MAC_BRIDGE</name><state><enabled>false</enabled></state></capability>
            <capability><name>t:ROUTER</name><state><enabled>true</enabled></state></capability>
          </capabilities></neighbor></neighbors>
      </interface></interfaces></lldp></data></rpc-reply>
  expect:
    Eth1:
      - {remote_system_name: spine1, remote_port: Eth9, remote_system_capab: [bridge, router],
         remote_system_enable_capab: [router]}

- function: net.mac
  replies:
    state: &instances |
      <rpc-reply><data><network-instances xmlns:t="http://openconfig.net/yang/policy-types"><network-instance>
        <name>DEFAULT</name>
        <fdb><mac-table><entries><entry><mac-address>00:00:5e:00:53:09</mac-address><vlan>10</vlan>
          <state><entry-type>DYNAMIC</entry-type></state>
          <interface><interface-ref><state><interface>Eth2</interface></state></interface-ref></interface>
        </entry></entries></mac-table></fdb>
        <protocols><protocol><identifier>t:BGP</identifier><name>BGP</name><bgp>
          <global><state><as>65001</as></state></global>
          <neighbors><neighbor><neighbor-address>192.0.2.0</neighbor-address>
            <state><peer-as>65002</peer-as><session-state>ESTABLISHED</session-state></state>
            <afi-safis>
              <afi-safi><state><prefixes><received>3</received><installed>2</installed></prefixes></state></afi-safi>
              <afi-safi><state><prefixes><received>4</received><sent>1</sent></prefixes></state></afi-safi>
              <afi-safi><afi-safi-name>other</afi-safi-name></afi-safi>
            </afi-safis></neighbor></neighbors>
        </bgp></protocol></protocols>
        <afts>
          <ipv4-unicast><ipv4-entry><prefix>198.51.100.0/24</prefix>
            <state><next-hop-group>5</next-hop-group><origin-protocol>t:BGP</origin-protocol></state></ipv4-entry></ipv4-unicast>
          <next-hop-groups><next-hop-group><id>5</id><next-hops><next-hop><index>8</index></next-hop></next-hops></next-hop-group>
          </next-hop-groups>
          <next-hops><next-hop><index>8</index><state><ip-address>192.0.2.0</ip-address></state></next-hop></next-hops>
        </afts>
      </network-instance></network-instances></data></rpc-reply>
  expect: [{mac: "00:00:5E:00:53:09", vlan: 10, interface: Eth2, static: false}]

- function: bgp.neighbors
  replies: {state: *instances}
  expect:
    global:
      65002:
        - {up: true, connection_state: Established, local_as: 65001, remote_address: 192.0.2.0, received_prefix_count: 7,
           active_prefix_count: 2, advertised_prefix_count: 1}

- function: route.show
  args: {destination: 198.51.100.0/24}
  replies: {state: *instances}
  expect:
    198.51.100.0/24: [{protocol: bgp, next_hop: 192.0.2.0, current_active: true}]
