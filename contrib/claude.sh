# shellcheck shell=sh
# Source this from ~/.bashrc or ~/.zshrc. Typing `claude` then lands in this folder's kept session, new or existing.
# With arguments it starts a new kept session. Inside tmux it runs in place, and so do `-p` and subcommands.
claude() {
  # The ./ keeps a folder whose name starts with a dash from being taken for a flag.
  if [ -n "${TMUX-}" ] || [ ! -t 0 ] || [ ! -t 1 ] || ! panekeep is-interactive -- "$@" 2>/dev/null; then
    command claude "$@"
  elif [ $# -eq 0 ]; then
    panekeep new --reuse "./${PWD##*/}" --title="${PWD##*/}"
  else
    panekeep new "./${PWD##*/}" --title="${PWD##*/}" -- "$@"
  fi
}
