# Written in the format of public documentation, not recorded from a device.

- function: net.facts
  replies:
    maker: "Acme\nOK"
    model: "+CGMM: \"M1\"\nOK"
    revision: "Revision:1.2\nOK"
    imei: "490154203237518\nOK"
  expect:
    {vendor: Acme, model: M1, os_version: '1.2', serial_number: '490154203237518'}
