base:
  '*':
    - app
    - order: 2
  'role:{{ grains.role }}':
    - match: grain
    - order: 1
    - early
    - gone
    - ignore_missing: True
