{% from 'app/ports.jinja' import port %}
include:
  - .users:
      key: people:staff
      defaults: {shell: /bin/sh}
  - shared

app:
  port: {{ port }}
  tags: [own]
  host: {{ grains.id | upper }} in {{ saltenv }}, from {{ sls }}
  role: {{ salt['grains.get']('role') }}
