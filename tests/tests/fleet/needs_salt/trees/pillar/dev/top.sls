dev:
  '*': [app]
