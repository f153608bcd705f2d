bare: {ssh_auth.present: [name: KEY, user: ann, enc: ed25519, comment: laptop]}
whole_line: {ssh_auth.present: [name: 'command="echo a, b",no-pty ssh-rsa CCCC at work', user: ann]}
options: {ssh_auth.present: [name: DDDD, user: ann, options: [no-pty, 'from="10.*"'], config: '%h/.ssh/keys/%u']}
from_source: {ssh_auth.present: [user: ann, source: 'salt://ann.pub']}
updated: {ssh_auth.present: [name: AAAA new, user: bob]}
no_home_worded: {ssh_auth.present: [name: AAAA, user: homeless]}
no_user_worded: {ssh_auth.present: [name: AAAA, user: never]}
invalid_unforeseen: {ssh_auth.present: [name: 'A!', user: ann]}
removed: {ssh_auth.absent: [name: ssh-rsa BBBB, user: bob, enc: ssh-rsa, options: [no-pty]]}
removed_by_source: {ssh_auth.absent: [user: bob, source: 'salt://gone.pub']}
never_there: {ssh_auth.absent: [name: HHHH, user: never]}
no_key: {ssh_auth.absent: [name: PLACE_HOLDER, user: bob]}
no_source_worded: {ssh_auth.absent: [user: bob, source: 'salt://never']}
managed: {ssh_auth.manage: [user: cat, ssh_keys: [ssh-rsa AAAA stays, ssh-ed25519 CCCC comes]]}

scanned: {ssh_known_hosts.present: [name: 127.0.0.1, user: ann, hash_known_hosts: False]}
other_port: {ssh_known_hosts.present: [name: localhost, user: ann, port: 2222, enc: ssh-ed25519, hash_known_hosts: False]}
given_key: {ssh_known_hosts.present: [name: git.example, user: cat, key: AAAA, enc: ssh-rsa, hash_known_hosts: False]}
given_port: {ssh_known_hosts.present: [name: alt.example, user: ann, port: 2022, key: AAAA, enc: ssh-rsa, hash_known_hosts: False]}
hashed_loose: {ssh_known_hosts.present: [name: localhost, user: cat]}
replaced: {ssh_known_hosts.present: [name: localhost, user: bob, key: KEY, enc: ssh-ed25519, hash_known_hosts: False]}
wrong_fingerprint: {ssh_known_hosts.present: [name: 127.0.0.1, user: bob, fingerprint: '00:11']}
forgotten_worded: {ssh_known_hosts.absent: [name: gone, user: bob]}
unknown: {ssh_known_hosts.absent: [name: never, user: bob]}
nobodys_worded: {ssh_known_hosts.absent: [name: gone, user: never]}
