
function __fish_panekeep_find_names
    set -l word (commandline -ct | string unescape)
    set -g __fish_panekeep_names (command panekeep session-names -- (commandline -opc) "$word" 2>/dev/null)
end
complete -c panekeep -n __fish_panekeep_find_names -f -a '$__fish_panekeep_names' -d Session
