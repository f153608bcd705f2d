include:
  - lib.one

first-but-needs-later:
  test.succeed_without_changes:
    - require: [test: changed]

changed: test.succeed_with_changes

still: test.succeed_without_changes

failed: test.fail_without_changes

failed-too: test.fail_without_changes

named:
  test.succeed_with_changes:
    - name: /some/name

by-id:
  test.succeed_without_changes:
    - require: [changed]

by-name:
  test.succeed_without_changes:
    - require: [test: /some/name]

by-glob:
  test.succeed_without_changes:
    - require: [test: /some/*]

by-sls:
  test.succeed_without_changes:
    - require: [sls: lib.one]

after-failure:
  test.succeed_without_changes:
    - require: [test: failed]

after-that:
  test.succeed_without_changes:
    - require: [test: after-failure]

any:
  test.succeed_without_changes:
    - require_any: [test: failed, test: still]

any-of-none:
  test.succeed_without_changes:
    - require_any: [test: failed, test: failed-too]

watching:
  test.succeed_without_changes:
    - watch: [test: changed]

watching-still:
  test.succeed_without_changes:
    - watch: [test: still]

watching-failure:
  test.succeed_without_changes:
    - watch: [test: failed]

watching-any:
  test.succeed_without_changes:
    - watch_any: [test: failed, test: changed]

on-change:
  test.succeed_without_changes:
    - onchanges: [test: changed, test: still]

on-no-change:
  test.succeed_without_changes:
    - onchanges: [test: still]

on-any-change:
  test.succeed_without_changes:
    - onchanges_any: [test: still, test: changed]

on-failed-change:
  test.succeed_without_changes:
    - onchanges: [test: failed]

on-failure:
  test.succeed_without_changes:
    - onfail: [test: failed]

on-no-failure:
  test.succeed_without_changes:
    - onfail: [test: still]

on-any-failure:
  test.succeed_without_changes:
    - onfail_any: [test: still, test: failed]

on-all-failures:
  test.succeed_without_changes:
    - onfail_all: [test: failed, test: failed-too]

on-not-all:
  test.succeed_without_changes:
    - onfail_all: [test: failed, test: still]

listening:
  test.succeed_without_changes:
    - listen: [test: changed]

listening-still:
  test.succeed_without_changes:
    - listen: [test: still]

lost:
  test.succeed_without_changes:
    - require: [test: nowhere]

needed-by-in: test.succeed_without_changes

gives-require:
  test.fail_without_changes:
    - require_in: [test: needed-by-in]

watcher:
  cmd.wait:
    - name: echo heard

gives-watch:
  test.succeed_with_changes:
    - watch_in: [cmd: watcher]

idle:
  cmd.wait:
    - name: echo unheard
    - watch: [test: still]

told: test.succeed_without_changes

gives-onchanges:
  test.succeed_without_changes:
    - onchanges_in: [test: told]

rescue: test.succeed_without_changes

gives-onfail:
  test.fail_without_changes:
    - onfail_in: [test: rescue]

listener: test.succeed_without_changes

gives-listen:
  test.succeed_with_changes:
    - listen_in: [test: listener]

will-change: test.succeed_with_changes

before-change:
  test.succeed_with_changes:
    - prereq: [test: will-change]

will-not: test.succeed_without_changes

before-nothing:
  test.succeed_with_changes:
    - prereq: [test: will-not]

model:
  test.configurable_test_state:
    - changes: False
    - comment: from the model

user:
  test.configurable_test_state:
    - use: [test: model]

used: test.configurable_test_state

gives-use:
  test.configurable_test_state:
    - changes: False
    - comment: handed on
    - use_in: [test: used]

fails-with-changes:
  test.fail_with_changes

listening-to-failure:
  cmd.wait:
    - name: echo heard in {{ opts.saltenv }}
    - listen: [test: fails-with-changes]

uses-a-user:
  test.configurable_test_state:
    - use: [test: user]
