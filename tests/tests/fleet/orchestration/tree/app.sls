install:
  test.configurable_test_state:
    - name: app {{ pillar.get('version', 'none') }}
    - changes: {{ grains['id'] == 'm1' }}
    - result: {{ grains['id'] != pillar.get('broken') }}
    - comment: installed
    - fire_event: {{ pillar.get('version') == 2 and grains['id'] == 'm1' }}
