#!/bin/sh
# Stands in for systemctl while a minion changes packages. What would stop that minion's unit is noted and left out, and
# the minion does it when the job has returned.
verb='' spared='' others=''
if [ -d "${SYLVITE_PUT_OFF%/*}" ]; then
    for word; do
        shift
        case $verb:$word in
        :start | :stop | :restart | :try-restart | :condrestart | :reload-or-restart | :try-reload-or-restart | :force-reload)
            verb=$word
            ;;
        :* | *:-*) ;;
        *:"$SYLVITE_UNIT" | *:"${SYLVITE_UNIT%.service}")
            spared=yes
            continue
            ;;
        *) others=yes ;;
        esac
        set -- "$@" "$word"
    done
fi
if [ "$spared" ]; then
    echo "$verb" >>"$SYLVITE_PUT_OFF"
    [ "$others" ] || exit 0
fi
exec SYSTEMCTL "$@"
