# The simulated sensor. A real device's profile is written the same way, from the register table in its manual.
extends: modbus

points:
  temperature: {input: 0, type: i16, scale: 0.1}
  humidity: {input: 1, scale: 0.1}
  uptime: {input: 2, type: u32}
  serial_number: {input: 4, type: text, registers: 4}
  setpoint: {holding: 0, type: i16, scale: 0.1, min: 5, max: 35}
  fan: {coil: 0}
  heating: {discrete: 0}

functions:
  net.facts:
    fetch:
      unit: {identify: true}
      own: {points: [serial_number, uptime]}
    fields:
      vendor: unit.vendor_name
      model: unit.product_code
      os_version: unit.revision
      serial_number: own.serial_number
      uptime: own.uptime
