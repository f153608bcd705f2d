# Written from the DMTF's schemas. A reply is what the last link led to, and a list of them after a `*`.
- function: net.facts
  replies:
    system: >-
      {"Name": "System", "HostName": "db1.example.net", "Manufacturer": "Example", "Model": "R100",
       "SerialNumber": "S123", "BiosVersion": "1.2", "PowerState": "Off"}
    manager: '{"FirmwareVersion": "7.10"}'
    ports: &ports >-
      [{"Id": "1", "Name": "Onboard 1", "LinkStatus": "LinkUp", "InterfaceEnabled": true, "SpeedMbps": 25000,
        "MACAddress": "02:00:5e:00:53:01", "MTUSize": 1500,
        "IPv4Addresses": [{"Address": "192.0.2.9", "SubnetMask": "255.255.252.0"}, {"Address": "0.0.0.0"}],
        "IPv6Addresses": [{"Address": "2001:db8::9", "PrefixLength": 64}]},
       {"Id": "2", "LinkStatus": null, "Status": {"State": "Disabled"}, "SpeedMbps": null, "IPv4Addresses": [null]}]
  expect:
    {hostname: db1, vendor: Example, model: R100, serial_number: S123, os_version: '7.10', interface_list: ['1', '2']}

- function: net.interfaces
  replies: {ports: *ports}
  expect:
    '1': {description: Onboard 1, is_up: true, is_enabled: true, speed: 25000, mtu: 1500}
    '2': {is_up: false, is_enabled: false, speed: -1}

- function: net.ipaddrs
  replies: {ports: *ports}
  expect:
    '1': {ipv4: {192.0.2.9: {prefix_length: 22}}, ipv6: {'2001:db8::9': {prefix_length: 64}}}
