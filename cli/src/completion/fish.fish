# Completion for Sylvite's commands, in fish.
for name in COMMANDS
    complete -c $name -n 'count (sylvite complete (commandline -cp) 2>/dev/null) >/dev/null' -f \
        -a '(sylvite complete (commandline -cp) 2>/dev/null)'
end
