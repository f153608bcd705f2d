# shellcheck shell=sh
mkdir -p folder/sub; ln -s text link; touch folder/sub/a
for name in text f1 f2 f3 f4 f5; do printf 'one\ntwo\n' > $name; done
# shellcheck disable=SC2016  # The script that is written expands them.
printf '#!/bin/sh\necho "$#:$1:$WHO"\n' > ../roots/args.sh
printf '#!/bin/sh\necho {{ word }}; exit 3\n' > ../roots/templated.sh
echo 'racks: [a]' > ../conf/grains
