door: {sign.shown: [name: {{ opts.root_dir }}/door, text: {{ salt['store.exact']('tea', 2).tea }} teas]}
bell: {sign.quiet: [word: {{ salt.bundle.hello() }}, watch: [sign: door]]}
called: {module.run: [name: store.exact, item: milk]}
include: [computed]
