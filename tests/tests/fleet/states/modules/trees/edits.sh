# shellcheck shell=sh
for n in $(seq 33); do printf 'port = 22\n# debug = on\n  host = a\nuser=root\nuser=bob\nend\n' > "f$n"; done
printf 'one\ntwo' > unended; printf 'one\ntwo' > unended-too; printf 'a\r\nb\r\nc\r\n' > dos; printf 'abxd' > short
printf 'top\n# from\nold\n# to here\nbottom\n' > block; cp block gathered
chmod 600 f1
echo 'from {{ where }}' > ../roots/text.jinja
