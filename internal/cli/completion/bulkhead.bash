# Completion of bulkhead for bash 4 or later.
_bulkhead() {
	local words kind choice
	# COMP_WORDS is split at each = and : too. The dot keeps a last word that is empty.
	# shellcheck disable=SC2162 # a backslash is to escape a space
	IFS=$' \t' read -a words <<<"${COMP_LINE:0:COMP_POINT}."
	local last=$((${#words[@]} - 1))
	COMPREPLY=()
	{
		read -r kind
		while IFS=$'\t' read -r choice _; do COMPREPLY+=("$choice"); done
	} < <("${1/#\~\//$HOME/}" complete "--word=${words[last]%.}" -- "${words[@]:1:last-1}" 2>/dev/null)
	case $kind in
	files) compopt -o default ;;
	folders) compopt -o dirnames ;;
	esac
}
complete -F _bulkhead bulkhead
