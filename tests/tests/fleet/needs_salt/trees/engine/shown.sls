clean: test.succeed_without_changes

changed:
  test.succeed_with_changes:
    - name: another name

failed:
  test.configurable_test_state:
    - result: False
    - changes: False
    - comment: "two\nlines"
    - warnings: [a long warning a long warning a long warning a long warning a long warning a long warning a long warning a long warning ]
