# bash completion for brim

_brim() {
  local line=${COMP_LINE:0:COMP_POINT} words word
  # COMP_WORDS would break --flag=value and HOST:PORT into several words.
  read -ra words <<<"$line"
  [[ $line != *[[:space:]] ]] || words+=("")
  COMPREPLY=()
  while IFS=$'\t' read -r word _; do
    [[ -z $word ]] || COMPREPLY+=("${word#*=}")
  done <<<"$("$1" __complete "${words[@]:1}" 2>/dev/null)"
}

complete -o default -F _brim brim
