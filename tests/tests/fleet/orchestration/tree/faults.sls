broken:
  salt.state:
    - tgt: 'm*'
    - sls: app
    - pillar: {broken: m2}

after:
  salt.function:
    - name: test.ping
    - tgt: m1
    - require:
      - salt: broken

rescue:
  salt.function:
    - name: test.true
    - tgt: m1
    - onfail:
      - salt: broken

allowed:
  salt.state:
    - tgt: m2
    - sls: app
    - pillar: {broken: m2}
    - allow_fail: 1

excused:
  salt.state:
    - tgt: m2
    - sls: app
    - pillar: {broken: m2}
    - fail_minions: m2, m3

uncompiled:
  salt.state:
    - tgt: m1
    - sls: absent

nothing to apply:
  salt.state:
    - tgt: m1

nobody:
  salt.state:
    - tgt: zz*
    - sls: app

denied:
  salt.function:
    - name: test.false
    - tgt: m1

judged:
  salt.function:
    - name: test.echo
    - tgt: m1
    - arg: ['']
    - fail_function: test.echo

unheard:
  salt.wait_for_event:
    - name: never/*
    - id_list: [m1]
    - timeout: 0.1
    - failhard: True

never:
  test.nop
