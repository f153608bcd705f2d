runs: test.succeed_without_changes

stops:
  test.fail_without_changes:
    - failhard: True

never: test.succeed_without_changes
