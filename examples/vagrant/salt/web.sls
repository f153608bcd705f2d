nginx:
  pkg.installed: []
  service.running:
    - enable: True
    - reload: True
    - require:
      - pkg: nginx
    - watch:
      - file: /etc/nginx/sites-available/default

/etc/nginx/sites-available/default:
  file.managed:
    - source: salt://site.conf
    - template: jinja
    - require:
      - pkg: nginx

/var/www/html/index.html:
  file.managed:
    - contents_pillar: site:greeting
    - require:
      - pkg: nginx
