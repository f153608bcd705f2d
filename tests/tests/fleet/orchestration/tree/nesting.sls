apply:
  salt.state:
    - tgt: m1
    - sls: app

nested:
  salt.runner:
    - name: state.orch
    - mods: inner
