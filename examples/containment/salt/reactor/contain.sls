{#- The master has checked the event's `id`, and nothing else of the event is used. #}
{%- import_yaml 'wiring.yaml' as wiring %}
{%- set host = wiring[data.id] %}

block its address:
  local.iptables.insert:
    - tgt: role:db
    - tgt_type: grain
    - args:
      - table: filter
      - chain: INPUT
      - position: 1
      - rule: -s {{ host.address }} -j DROP

shut its port:
  local.net.load_config:
    - tgt: {{ host.switch }}
    - args:
      - text: |
          <interfaces xmlns="urn:ietf:params:xml:ns:yang:ietf-interfaces">
            <interface><name>{{ host.port }}</name><enabled>false</enabled></interface>
          </interfaces>
