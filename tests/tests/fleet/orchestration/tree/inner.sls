inside:
  test.succeed_with_changes
