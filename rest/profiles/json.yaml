# Any API that speaks JSON. Alone it gives the `rest.*` functions; extend it with points and functions.
driver: rest

options:
  messages: [message, error, error/message, detail, errors/*/message]

functions:
  # Nothing is known of the device, so each fact is "unknown".
  net.facts:
    fields: {}
