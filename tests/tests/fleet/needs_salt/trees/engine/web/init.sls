include:
  - .conf
  - lib.one

exclude:
  - id: unwanted
  - sls: lib.two

extend:
  one:
    test.configurable_test_state:
      - comment: extended
      - require:
        - test: conf

{% for name in ['a', 'b'] %}
site-{{ name }}:
  test.succeed_with_changes:
    - name: {{ sls }}/{{ name }}
{% endfor %}

several:
  test.nop:
    - names:
      - z
      - y:
        - order: 1

at-the-end:
  test.nop:
    - order: last

short: test.nop

two-modules:
  test:
    - succeed_without_changes
  cmd.run:
    - name: echo {{ pillar.get('word', 'none') }}
