    # COMP_WORDS is split at : and @, which a session's name can hold. `read` removes backslashes.
    local typed word part name
    # shellcheck disable=SC2162
    IFS=$' \t\n' read -a typed <<<"${COMP_LINE:0:COMP_POINT}."
    # shellcheck disable=SC2162
    IFS='' read part <<<"$2"
    word=${typed[${#typed[@]} - 1]%.}
    COMPREPLY=()
    while IFS='' read -r name; do
        COMPREPLY+=("$(printf %q "${name:${#word}-${#part}}")")
    done < <(command panekeep session-names -- "${typed[@]:0:${#typed[@]}-1}" "$word" 2>/dev/null)
    [ ${#COMPREPLY[@]} -eq 0 ] || return 0

