# Source this from ~/.config/fish/config.fish, after any alias for claude. Typing `claude` then lands in this folder's
# kept session, new or existing. `claude -c` and `claude -r ID` land in the one that has that conversation, and other
# arguments start a new one. Inside tmux it runs in place, and so do `-p` and subcommands.

# An alias is a function, which ours replaces, so its program and arguments are carried over.
if not functions -q claude
    set -g __panekeep_alias claude
else if not functions claude | string match -q '*__panekeep_alias*'
    set -g __panekeep_alias (alias | string replace -rf '^alias claude ' '' | string unescape)
    # Anything else may be a sandbox or another account, which must not be dropped.
    if not string match -qr '^([^\s=]*/)?claude( [^;|&<>]*)?$' -- "$__panekeep_alias"
        echo 'panekeep: `claude` is a function of your own, so it is left as it is.' >&2
        return
    end
end

function claude --description "Land in this folder's kept session"
    eval "set argv $__panekeep_alias \$argv"
    set -lx PATH (string replace -rf '/claude$' '' -- $argv[1]) $PATH
    set -e argv[1]
    set -l folder (string replace -r '.*/' '' -- $PWD)
    # The ./ keeps a folder whose name starts with a dash from being taken for a flag.
    if test -n "$TMUX"; or not isatty stdin; or not isatty stdout; or not panekeep is-interactive -- $argv 2>/dev/null
        command claude $argv
    else if test (count $argv) -eq 0
        panekeep new --reuse "./$folder" --title="$folder"
    else
        panekeep new --rejoin "./$folder" --title="$folder" -- $argv
    end
end
