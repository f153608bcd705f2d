- function: net.facts
  replies:
    unit: '{"vendor_name": "Example", "product_code": "EM-3", "revision": "2.11"}'
  expect: {vendor: Example, model: EM-3, os_version: '2.11', serial_number: '', uptime: -1}

# A unit that cannot identify itself.
- function: net.facts
  expect: {vendor: '', model: '', interface_list: []}
