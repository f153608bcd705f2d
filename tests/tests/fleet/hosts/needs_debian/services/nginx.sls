nginx:
  pkg.installed:
    - refresh: False
  service.running:
    - enable: True
    - reload: True
    - watch:
        - file: site

site:
  file.managed:
    - name: /etc/nginx/sites-available/default
    - contents: server { listen 80; return 200 "{{ pillar.get('page', 'first') }}"; }
    - require:
        - pkg: nginx
