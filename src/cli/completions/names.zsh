    local names
    if names=$(command panekeep session-names -- "${(@Q)words[1,CURRENT-1]}" "${(Q)PREFIX}" 2>/dev/null); then
        compadd -- "${(@f)names}" && return
    fi

