# fish completion for brim

function __brim_complete
    set -l words (commandline -opc)
    set -l word (commandline -ct)
    $words[1] __complete $words[2..] "$word" 2>/dev/null | string match -e ''
end

complete -c brim -n '__brim_complete >/dev/null' -f -a '(__brim_complete)'
