base:
  '*':
    - web
  'role:db':
    - match: grain
    - requisites
  'G@role:web or nobody':
    - conditions
  {{ grains.id }}:
    - lib.*
