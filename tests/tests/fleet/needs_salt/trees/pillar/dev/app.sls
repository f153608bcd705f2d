app:
  tags: [dev]
  debug: true
