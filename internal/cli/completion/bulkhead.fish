# Completion of bulkhead for fish.
function __bulkhead_complete
    set -l before (commandline --current-process --tokenize --cut-at-cursor)
    set -l word "$(commandline --current-token --cut-at-cursor)"
    set -l flag "$(string match --regex -- '^--[^=]+=' $word)"
    set -l value "$(string replace --regex -- '^--[^=]+=' '' $word)"
    set -l program (string replace --regex -- '^~/' $HOME/ $before[1])
    set -l lines ($program complete --word=$word -- $before[2..] 2>/dev/null)
    set -l choices $lines[2..]
    switch "$lines[1]"
        case files
            set choices (__fish_complete_path $value)
        case folders
            set choices (__fish_complete_directories $value)
    end
    string join -- \n $flag$choices
end
complete --command bulkhead --no-files --arguments '(__bulkhead_complete)'
