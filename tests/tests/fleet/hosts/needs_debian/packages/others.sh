# shellcheck shell=bash
# A virtual environment with wheels in /wheels, a repository of gems in /gems, and two groups of alternatives.
add python3-pip ruby
python3 -m venv --without-pip --system-site-packages /venv
mkdir -p /wheels /gems/gems && cd /tmp || exit
for wheel in {a,b,c,old,unwanted}-{1,2}; do
    mkdir "$wheel.dist-info" && touch "$wheel.dist-info/RECORD"
    printf 'Metadata-Version: 2.1\nName: %s\nVersion: %s\n' "${wheel%-*}" "${wheel#*-}" >"$wheel.dist-info/METADATA"
    printf 'Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n' >"$wheel.dist-info/WHEEL"
    python3 -m zipfile -c "/wheels/$wheel-py3-none-any.whl" "$wheel.dist-info"
done
/venv/bin/python -m pip install -q --no-index /wheels/{old,unwanted}-1-*
echo 'c==1' >/srv/salt/requirements.txt

printf ':sources: []\n' >/etc/gemrc
for name in shiny dull; do
    echo "Gem::Specification.new('$name', '1.0') { |it| it.summary = 't'; it.authors = ['t'] }" >t.gemspec
    gem build -q t.gemspec -o "/gems/gems/$name-1.0.gem" >/dev/null 2>&1
done
gem generate_index -q -d /gems && gem install -q --local /gems/gems/dull-1.0.gem

for name in u v; do
    update-alternatives --quiet --install /usr/bin/$name $name /usr/bin/true 2
    update-alternatives --quiet --install /usr/bin/$name $name /usr/bin/false 1
done
update-alternatives --quiet --set u /usr/bin/false
