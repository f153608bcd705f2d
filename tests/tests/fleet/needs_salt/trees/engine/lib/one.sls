one:
  test.configurable_test_state:
    - changes: False
    - comment: plain
    - require:
      - test: zero
zero:
  test.nop
