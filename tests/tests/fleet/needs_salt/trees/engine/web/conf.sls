conf:
  test.succeed_with_changes:
    - name: {{ slspath }} {{ tpldir }}
unwanted:
  test.fail_without_changes
