- function: net.facts
  expect: {vendor: '', model: '', uptime: -1, interface_list: []}
