app:
  port: 1
  tags: [shared]
  mode: 0644
