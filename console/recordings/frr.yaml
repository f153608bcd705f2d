# Recorded from FRR 8.4.4. The JSON is folded, and the build options are left out of the version.

- function: net.facts
  replies:
    version: |
      FRRouting 8.4.4 (vm) on Linux(7.3.0-fc-v793).
    interfaces: &interfaces >-
      {"eth0": {"administrativeStatus": "up", "operationalStatus": "up", "linkDetection": true, "linkUps": 1,
      "linkDowns": 0, "lastLinkUp": "2026/12/25 11:21:01.65", "vrfName": "default", "description": "up link",
      "mplsEnabled": false, "linkDown": false, "linkDownV6": false, "mcForwardingV4": false, "mcForwardingV6": false,
      "pseudoInterface": false, "index": 2, "metric": 0, "mtu": 1500, "speed": 10000,
      "flags": "<UP,BROADCAST,RUNNING,MULTICAST>", "type": "Ethernet", "hardwareAddress": "62:60:94:50:15:44",
      "ipAddresses": [{"address": "192.0.2.1/24", "secondary": false,
      "unnumbered": false}, {"address": "fe80::6060:94ff:fe50:1544/64", "secondary": false, "unnumbered": false}],
      "interfaceType": "VETH", "interfaceSlaveType": "None", "lacpBypass": false, "evpnMh": {}, "protodown": "off",
      "parentInterface": "eth0"}, "lo": {"administrativeStatus": "up", "operationalStatus": "up",
      "linkDetection": true, "linkUps": 0, "linkDowns": 0, "vrfName": "default", "mplsEnabled": false,
      "linkDown": false, "linkDownV6": false, "mcForwardingV4": false, "mcForwardingV6": false,
      "pseudoInterface": false, "index": 1, "metric": 0, "mtu": 65536, "speed": 0, "flags": "<UP,LOOPBACK,RUNNING>",
      "type": "Loopback", "ipAddresses": [], "interfaceType": "Other", "interfaceSlaveType": "None",
      "lacpBypass": false, "evpnMh": {}, "protodown": "off"}}
  expect:
    {hostname: vm, vendor: FRRouting, model: Linux, os_version: 8.4.4, interface_list: [eth0, lo]}

- function: net.interfaces
  replies:
    interfaces: *interfaces
  expect:
    eth0: {is_up: true, is_enabled: true, description: up link, mac_address: '62:60:94:50:15:44', mtu: 1500, speed: 10000}

- function: net.ipaddrs
  replies:
    interfaces: *interfaces
  expect:
    eth0: {ipv4: {192.0.2.1: {prefix_length: 24}}, ipv6: {'fe80::6060:94ff:fe50:1544': {prefix_length: 64}}}

- function: bgp.neighbors
  replies:
    vrfs: >-
      {"default": {"vrfId": 0, "vrfName": "default", "192.0.2.2": {"remoteAs": 65002, "localAs": 65001,
      "nbrExternalLink": true, "localRole": "undefined", "remoteRole": "undefined", "hostname": "vm", "bgpVersion": 4,
      "remoteRouterId": "192.0.2.2", "localRouterId": "192.0.2.1", "bgpState": "Established", "bgpTimerUpMsec": 4000,
      "bgpTimerUpString": "00:00:04", "bgpTimerUpEstablishedEpoch": 1798197662, "bgpTimerLastRead": 2000,
      "bgpTimerLastWrite": 2000, "bgpInUpdateElapsedTimeMsecs": 2000, "bgpTimerConfiguredHoldTimeMsecs": 180000,
      "bgpTimerConfiguredKeepAliveIntervalMsecs": 60000, "bgpTimerHoldTimeMsecs": 180000,
      "bgpTimerKeepAliveIntervalMsecs": 60000, "extendedOptionalParametersLength": false,
      "bgpTimerConfiguredConditionalAdvertisementsSec": 60,
      "neighborCapabilities": {"4byteAs": "advertisedAndReceived", "extendedMessage": "advertisedAndReceived",
      "addPath": {"ipv4Unicast": {"rxAdvertisedAndReceived": true}},
      "longLivedGracefulRestart": "advertisedAndReceived", "longLivedGracefulRestartByPeer": {},
      "routeRefresh": "advertisedAndReceivedOldNew", "enhancedRouteRefresh": "advertisedAndReceived",
      "multiprotocolExtensions": {"ipv4Unicast": {"advertisedAndReceived": true}}, "hostName": {"advHostName": "vm",
      "advDomainName": "n/a", "rcvHostName": "vm", "rcvDomainName": "n/a"},
      "gracefulRestart": "advertisedAndReceived", "gracefulRestartRemoteTimerMsecs": 120000,
      "addressFamiliesByPeer": "none"}, "gracefulRestartInfo": {"endOfRibSend": {"ipv4Unicast": true},
      "endOfRibRecv": {"ipv4Unicast": true}, "localGrMode": "Helper*", "remoteGrMode": "Helper", "rBit": true,
      "nBit": true, "timers": {"configuredRestartTimer": 120, "receivedRestartTimer": 120},
      "ipv4Unicast": {"fBit": false, "endOfRibStatus": {"endOfRibSend": true, "endOfRibSentAfterUpdate": false,
      "endOfRibRecv": true}, "timers": {"stalePathTimer": 360}}}, "messageStats": {"depthInq": 0, "depthOutq": 0,
      "opensSent": 1, "opensRecv": 1, "notificationsSent": 0, "notificationsRecv": 0, "updatesSent": 3,
      "updatesRecv": 3, "keepalivesSent": 1, "keepalivesRecv": 1, "routeRefreshSent": 0, "routeRefreshRecv": 0,
      "capabilitySent": 0, "capabilityRecv": 0, "totalSent": 5, "totalRecv": 5},
      "minBtwnAdvertisementRunsTimerMsecs": 0, "addressFamilyInfo": {"ipv4Unicast": {"updateGroupId": 1,
      "subGroupId": 1, "packetQueueLength": 0, "commAttriSentToNbr": "extendedAndStandard",
      "acceptedPrefixCounter": 1, "sentPrefixCounter": 2}}, "connectionsEstablished": 1, "connectionsDropped": 0,
      "lastResetTimerMsecs": 5000, "lastResetDueTo": "Waiting for peer OPEN", "lastResetCode": 32,
      "externalBgpNbrMaxHopsAway": 1, "hostLocal": "192.0.2.1", "portLocal": 53228, "hostForeign": "192.0.2.2",
      "portForeign": 179, "nexthop": "192.0.2.1", "nexthopGlobal": "::", "nexthopLocal": "::",
      "bgpConnection": "sharedNetwork", "connectRetryTimer": 1, "readThread": "on", "writeThread": "on"}}}
  expect:
    global:
      65002:
        - {up: true, remote_address: 192.0.2.2, local_as: 65001, holdtime: 180, accepted_prefix_count: 1, import_policy: ''}

- function: route.show
  args: {destination: 198.51.102.5}
  replies:
    tables: >-
      {"198.51.102.0/24": [{"prefix": "198.51.102.0/24", "prefixLen": 24, "protocol": "bgp", "vrfId": 0,
      "vrfName": "default", "selected": true, "destSelected": true, "distance": 20, "metric": 0, "installed": true,
      "table": 254, "internalStatus": 16, "internalFlags": 8, "internalNextHopNum": 1, "internalNextHopActiveNum": 1,
      "nexthopGroupId": 6, "installedNexthopGroupId": 6, "uptime": "00:00:02", "nexthops": [{"flags": 3, "fib": true,
      "ip": "192.0.2.2", "afi": "ipv4", "interfaceIndex": 2, "interfaceName": "eth0", "active": true, "weight": 1}]}]}
  expect:
    198.51.102.0/24: [{protocol: bgp, next_hop: 192.0.2.2, outgoing_interface: eth0, preference: 20, age: 2}]
