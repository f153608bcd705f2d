# shellcheck shell=sh
for name in changed same moded kept hidden checked refused doomed in-way forced saved target to-move \
    to-copy not-over link-way link-saved now-binary; do printf 'one\ntwo\n' > $name; done
chmod 640 changed to-copy
ln -s target via; ln -s target old-link; ln -s target right-link; ln -s target link-doomed
mkdir -p folder gone/sub modes/sub/deep shallow/sub dirty/sub/deep dirty/required synced/stale tree/sub closed
touch gone/sub/a modes/a modes/sub/b shallow/a shallow/sub/b dirty/a dirty/b.keep dirty/sub/deep/c dirty/required/d
echo old > synced/a; touch synced/junk synced/x.bak tree/sub/a; ln -s sub/a tree/link
# Long enough for common lines to start no run.
seq 300 | awk '{ print ($1 % 3 ? "line " $1 : "") }' > long
printf 'a\nb\nc\na\nb\nb\na' > tangled
printf 'b: {x: 1, y: 2}\nk: v\n' > merged.yml

cd ../roots || exit
# Salt makes folders in any order, and lists only those that it has not made on the way to another.
mkdir -p site/sub site/far/deep site/empty ../work/site/far
echo plain > plain; chmod 750 plain; printf '\0\1' > binary
echo '{{ greeting }} {{ who }} {{ extra }} {{ mode }} {{ source }} {{ pillar.app.port }}' > hello.jinja
echo '{% for name, texts in accumulator | dictsort %}{{ name }}={{ texts }} {% endfor %}' > gathered.jinja
echo 'a {{ 1 + 1 }}' > site/a; echo b > site/sub/b; echo c > site/far/deep/c; echo x > site/skip.tmp
ln -s a site/link
sed '5d; 20s/$/x/; 26s/$/x/; 40,44d; 150s/$/\n\n\nnew/; 298,300d' ../work/long > long
