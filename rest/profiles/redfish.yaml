# A server's management controller, by the DMTF's Redfish. Everything is reached by links, since makers differ in paths.
driver: rest

options:
  root: /redfish/v1/
  headers: {OData-Version: '4.0'}
  # The root itself answers without credentials.
  ping: Systems
  login:
    post: SessionService/Sessions
    body: {UserName: '{username}', Password: '{password}'}
    token_header: X-Auth-Token
    delete_location: true
    or_basic: true
  token_headers: {X-Auth-Token: '{token}'}
  link: '@odata.id'
  paging: {items: Members, next: Members@odata.nextLink}
  messages: [error/message, error/@Message.ExtendedInfo/*/Message]
  # Needed only where one controller has several systems.
  vars: {system: ''}

firmware: {method: redfish}

points:
  power:
    read: &system {get: Systems, follow: ['Members/~{system}']}
    value: PowerState
  reset:
    write:
      post: Systems
      follow: ['Members/~{system}', 'Actions/#ComputerSystem.Reset/target']
      body: {ResetType: '{value}'}
    choices:
      ['On', ForceOn, ForceOff, GracefulShutdown, GracefulRestart, ForceRestart, PowerCycle, PushPowerButton, Nmi]
  health: {read: *system, value: Status/Health, optional: true}
  inventory:
    read: *system
    fields:
      name: Name
      uuid: UUID
      vendor: Manufacturer
      model: Model
      serial_number: SerialNumber
      part_number: PartNumber
      bios_version: BiosVersion
      processors: ProcessorSummary/Count
      processor_model: ProcessorSummary/Model
      memory_gib: MemorySummary/TotalSystemMemoryGiB
  firmware:
    read: {get: '', follow: [UpdateService, FirmwareInventory, Members/*]}
    fields: {name: Name, version: Version}
    optional: true
  temperatures:
    read: &thermal {get: Systems, follow: ['Members/~{system}', Links/Chassis/0, Thermal]}
    value: Temperatures
    fields: {name: Name, celsius: ReadingCelsius, critical: UpperThresholdCritical, health: Status/Health}
    optional: true
  fans:
    read: *thermal
    value: Fans
    fields: {name: Name, reading: Reading, units: ReadingUnits, health: Status/Health}
    optional: true
  power_supplies:
    read: {get: Systems, follow: ['Members/~{system}', Links/Chassis/0, Power]}
    value: PowerSupplies
    fields: {name: Name, watts: LastPowerOutputWatts, capacity: PowerCapacityWatts, health: Status/Health}
    optional: true
  # Newer controllers have this in place of the three above.
  sensors:
    read: {get: Systems, follow: ['Members/~{system}', Links/Chassis/0, Sensors, Members/*]}
    fields: {name: Name, type: ReadingType, reading: Reading, units: ReadingUnits, health: Status/Health}
    optional: true

functions:
  net.facts:
    fetch:
      system: *system
      manager: {get: Systems, follow: ['Members/~{system}', Links/ManagedBy/0], optional: true}
      ports: {get: Systems, follow: ['Members/~{system}', EthernetInterfaces, Members/*], optional: true}
    fields:
      hostname: (system.HostName | regex('^[^.]+')) or system.Name
      fqdn: system.HostName
      vendor: system.Manufacturer
      model: system.Model
      serial_number: system.SerialNumber
      os_version: manager.FirmwareVersion or system.BiosVersion
      uptime: system.LastResetTime | age if system.PowerState == 'On'
      interface_list: ports | many | map(attribute='Id') | list

  net.interfaces:
    fetch: &ports
      ports: {get: Systems, follow: ['Members/~{system}', EthernetInterfaces, Members/*]}
    each: {port: ports}
    fields:
      name: port.Id
      description: port.Description or port.Name
      is_enabled: port.InterfaceEnabled != false and port.Status.State != 'Disabled'
      is_up: port.LinkStatus == 'LinkUp' if port.LinkStatus else port.Status.State == 'Enabled'
      mac_address: port.MACAddress or port.PermanentMACAddress
      mtu: port.MTUSize
      speed: port.SpeedMbps

  net.ipaddrs:
    fetch: *ports
    each:
      port: ports
      address: (port.IPv4Addresses | many) + (port.IPv6Addresses | many)
      bits: "{'0': 0, '128': 1, '192': 2, '224': 3, '240': 4, '248': 5, '252': 6, '254': 7, '255': 8}"
      mask: "[(address.SubnetMask or '') | split('.') | select('in', bits) | list]"
    where: address.Address not in ['0.0.0.0', '::']
    fields:
      interface: port.Id
      address: address.Address
      prefix_length: >-
        bits[mask[0]] + bits[mask[1]] + bits[mask[2]] + bits[mask[3]] if mask | length == 4 else address.PrefixLength
