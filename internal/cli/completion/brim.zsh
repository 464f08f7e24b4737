#compdef brim

_brim() {
  local -a found
  found=(${(f)"$($words[1] __complete "${(@)words[2,CURRENT]}" 2>/dev/null)"})
  if (( $#found )); then
    found=("${(@)found/$'\t'/:}")
    _describe brim found
  else
    compset -P '--*='
    _files
  fi
}

# As a file on $fpath this is the function's body. Otherwise it is being sourced.
if [[ $funcstack[1] == _brim ]]; then
  _brim "$@"
else
  compdef _brim brim
fi
