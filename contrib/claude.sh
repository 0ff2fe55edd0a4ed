# shellcheck shell=sh
# Source this from ~/.bashrc or ~/.zshrc, after any alias for claude. Typing `claude` then lands in this folder's kept
# session, new or existing. `claude -c` and `claude -r ID` land in the one that has that conversation, and other
# arguments start a new one. Inside tmux it runs in place, and so do `-p` and subcommands.

# A function of the user's own may give a sandbox or another account, which must not be dropped.
# shellcheck disable=SC3044
case $(typeset -f claude 2>/dev/null) in
  '' | *_panekeep_claude*) ;;
  *)
    echo 'panekeep: claude is a function of your own, so it is left as it is.' >&2
    return
    ;;
esac

# An alias would be expanded in the function's name, so it is put aside until the function is defined.
if _panekeep_alias=$(alias claude 2>/dev/null); then
  eval "_panekeep_alias=${_panekeep_alias#*=}"
  unalias claude
fi

# zsh can read a whole file before it runs any of it, and `eval` comes after the `unalias` even then.
eval 'claude() { _panekeep_claude "$@"; }'

_panekeep_claude() {
  # The ./ keeps a folder whose name starts with a dash from being taken for a flag.
  if [ -n "${TMUX-}" ] || [ ! -t 0 ] || [ ! -t 1 ] || ! panekeep is-interactive -- "$@" 2>/dev/null; then
    command claude "$@"
  elif [ $# -eq 0 ]; then
    panekeep new --reuse "./${PWD##*/}" --title="${PWD##*/}"
  else
    panekeep new --rejoin "./${PWD##*/}" --title="${PWD##*/}" -- "$@"
  fi
}

# An alias that gives the program's path would pass the function by, so its folder goes on the PATH instead.
_panekeep_program=${_panekeep_alias%% *}
# shellcheck disable=SC2139
case $_panekeep_program in
  '') ;;
  claude | *=*) alias claude="$_panekeep_alias" ;;
  */claude) alias claude="PATH=${_panekeep_program%/claude}:\"\$PATH\" claude${_panekeep_alias#"$_panekeep_program"}" ;;
  *)
    alias claude="$_panekeep_alias"
    echo 'panekeep: your alias for claude is left as it is, so it keeps no session.' >&2
    ;;
esac
unset _panekeep_alias _panekeep_program
