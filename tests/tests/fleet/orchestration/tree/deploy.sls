{% set up = salt['saltutil.runner']('test.arg', arg=[1], two=2) %}
{% set keys = salt['saltutil.wheel']('key.name_match', 'm*')['return'] %}

last:
  cmd.run:
    - name: echo {{ up['kwargs']['two'] }} {{ keys['minions'] | join(' ') }} {{ pillar['release'] }}
    - onchanges:
      - salt: apply

apply:
  salt.state:
    - tgt: 'm*'
    - sls: [app]
    - pillar:
        version: {{ pillar['version'] }}
    - require:
      - salt: drain

drain:
  salt.function:
    - name: test.arg_clean
    - tgt: role:web
    - tgt_type: grain
    - arg: [a, 2]
    - kwarg: {deep: {er: [1]}}

unchanged:
  salt.state:
    - tgt: [m2]
    - tgt_type: list
    - highstate: True
    - saltenv: base

one by one:
  salt.function:
    - name: test.echo
    - tgt: 'm*'
    - batch: 1
    - arg: [batched]

runner:
  salt.runner:
    - name: test.arg
    - arg: [1]
    - more: 2

wheel:
  salt.wheel:
    - name: key.list
    - match: acc

nested:
  salt.runner:
    - name: state.orch
    - mods: inner
