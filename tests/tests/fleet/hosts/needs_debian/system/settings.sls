new_setting: {sysctl.present: [name: net.ipv4.ip_forward, value: 1]}
two_numbers: {sysctl.present: [name: net.ipv4.ip_local_port_range, value: 20000 30000]}
other_value: {sysctl.present: [name: net.ipv4.ip_default_ttl, value: 65, config: /etc/sysctl.d/own.conf]}
only_listed: {sysctl.present: [name: net.core.somaxconn, value: 100, config: /etc/sysctl.d/own.conf]}

options:
  ini.options_present:
    - name: /a.ini
    - sections: {top: 2, one: {old: 2, same: x, new: True, last: ''}, three: {k: 1.5}}
strict: {ini.options_present: [name: /b.ini, strict: True, sections: {one: {same: x}}]}
blanks: {ini.options_present: [name: /sshd_config, separator: ' ', sections: {Port: 2222, UsePAM: 'no', Banner: none}]}
new_file: {ini.options_present: [name: /n.ini, no_spaces: True, sections: {main: {a: b}}]}
no_options: {ini.options_absent: [name: /c.ini, sections: {one: [old, never]}]}
no_sections: {ini.sections_absent: [name: /c.ini, sections: [two, never]]}

job: {cron.present: [name: 'date +\%F > /x', minute: '*/5', hour: 3, dayweek: MON, comment: "Two\nlines"]}
special: {cron.present: [name: daily, special: '@daily', identifier: d, commented: True]}
kept_comment: {cron.present: [name: after, user: ann, identifier: kept, minute: random, hour: 1]}
adopted: {cron.present: [name: nameless, user: ann, minute: 1, hour: 2, daymonth: 3, month: 4, dayweek: 5]}
gone: {cron.absent: [user: ann]}
gone_special_unforeseen: {cron.absent: [name: boot, user: ann, special: '@reboot']}
variable: {cron.env_present: [name: MAILTO, value: ops@example.com]}
other_variable: {cron.env_present: [name: SHELL, value: /bin/bash, user: ann]}
no_variable: {cron.env_absent: [name: OLD, user: ann]}
whole_loose_worded: {cron.file: [name: 'salt://crontab', user: bob, template: jinja, context: {word: hi}]}

named: {host.present: [name: new, ip: 10.0.0.9, comment: A note]}
moved: {host.present: [name: web, ip: [10.0.0.2], clean: True]}
unnamed: {host.absent: [name: gone, ip: 10.0.0.3]}
only: {host.only: [name: 10.0.0.4, hostnames: [b, d]]}

Europe/Berlin: timezone.system
de_DE.UTF-8: locale.present
default_locale: {locale.system: [name: de_DE.UTF-8]}

always_unforeseen: {environ.setenv: [value: {ONE: a b, LANG: False}, false_unsets: True]}
seen: {cmd.run: [name: 'echo $ONE ${LANG-none} > /seen', creates: /seen]}
