if-true:
  test.succeed_with_changes:
    - onlyif: "true"

if-false:
  test.succeed_with_changes:
    - onlyif: "false"

if-both:
  test.succeed_with_changes:
    - onlyif: ["true", "false"]

unless-true:
  test.succeed_with_changes:
    - unless: "true"

unless-one:
  test.succeed_with_changes:
    - unless: ["true", "false"]

if-function:
  test.succeed_with_changes:
    - onlyif: [{fun: test.echo, args: [x]}]

unless-function:
  test.succeed_with_changes:
    - unless: [{fun: test.true}]

if-key:
  test.succeed_with_changes:
    - onlyif: [{fun: test.arg, a: "", get_return: "kwargs:a"}]

creates-there:
  test.succeed_with_changes:
    - creates: /bin/sh

creates-one:
  test.succeed_with_changes:
    - creates: [/bin/sh, /nowhere]

checked:
  test.succeed_with_changes:
    - check_cmd: ["true"]

checked-badly:
  test.succeed_with_changes:
    - check_cmd: ["false"]

beside:
  test.succeed_with_changes:
    - parallel: True

beside-too:
  test.succeed_with_changes:
    - parallel: True

after-both:
  test.succeed_without_changes:
    - require: [beside, beside-too]

again:
  test.fail_without_changes:
    - retry: {attempts: 2, interval: 0}

once:
  test.succeed_without_changes:
    - retry: {attempts: 2, interval: 0}

slot:
  test.configurable_test_state:
    - comment: __slot__:salt:test.echo(late) ~ ly

slot-key:
  test.configurable_test_state:
    - comment: __slot__:salt:test.arg(a=found).kwargs.a

unknown: nothing.here
