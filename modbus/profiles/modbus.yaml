# A base to extend with a device's points. Alone, it gives the `modbus.*` functions and what the unit says of itself.
driver: modbus

functions:
  net.facts:
    fetch:
      unit: {identify: true, optional: true}
    fields:
      vendor: unit.vendor_name
      model: unit.model_name or unit.product_code
      os_version: unit.revision
