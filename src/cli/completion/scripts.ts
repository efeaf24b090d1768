// Each asks `bilge __complete`, so a saved copy never goes out of date.

// bash parts words at = and : as well, and replaces only the last piece, which it passes as $2.
const bash = String.raw`# bash completion for bilge. Load it with: source <(bilge completion bash)
_bilge() {
  local line=@{COMP_LINE:0:COMP_POINT} words typed answer
  read -ra words <<<"$line"
  [[ $line == *[[:space:]] ]] && words+=('')
  typed=@{words[@{#words[@]} - 1]}
  [[ $typed == --*=* ]] && typed=@{typed#*=}
  COMPREPLY=()
  while IFS=$'\t' read -r answer _; do
    case $answer in
      :0) compopt -o default 2>/dev/null ;;
      :*) ;;
      *) COMPREPLY+=("@{answer#"@{typed%"$2"}"}") ;;
    esac
  done <<<"$("@{words[0]/#\~\//$HOME/}" __complete "@{words[@]:1}" 2>/dev/null </dev/null || echo :4)"
}
complete -F _bilge bilge
`;

const zsh = String.raw`#compdef bilge
# zsh completion for bilge. After compinit, load it with: source <(bilge completion zsh)
_bilge() {
  local -a answers
  answers=("@{(@f)$(@{~words[1]} __complete "@{(@Q)words[2,CURRENT-1]}" "@{(Q)PREFIX}" 2>/dev/null </dev/null)}")
  [[ $PREFIX == --*=* ]] && compset -P 1 '*='
  if [[ $answers[-1] == :0 ]]; then
    _files
  else
    answers=("@{(@)@{(@)answers[1,-2]//:/\\:}/$'\t'/:}")
    _describe bilge answers
  fi
}
if [[ $funcstack[1] == _bilge ]]; then _bilge; else compdef _bilge bilge; fi
`;

const fish = String.raw`# fish completion for bilge. Load it with: bilge completion fish | source
function __bilge_complete
    set -l words (commandline -opc)
    set -l typed (commandline -ct)
    set -l flag (string match -r -- '^--[^=]+=' "$typed")
    set -l program $words[1]
    set -e words[1]
    set -l answers ($program __complete $words "$typed" 2>/dev/null </dev/null)
    if test "$answers[-1]" = :0
        set answers (__fish_complete_path (string replace -r -- '^--[^=]+=' '' "$typed"))
    else
        set answers (string match -v -- ':*' $answers)
    end
    for answer in $answers
        printf '%s%s\n' "$flag" $answer
    end
end
complete -c bilge -e
complete -c bilge -f -a '(__bilge_complete)'
`;

/** The shells' own `${` would be JavaScript's, so it is written `@{` above. */
export function scriptFor(shell: 'bash' | 'zsh' | 'fish'): string {
  return { bash, zsh, fish }[shell].replaceAll('@{', () => '${');
}
