# Sets bash up for jobs. docs/shells.md describes the marks and the pieces.
# Comments must have lines of their own, since those lines are not sent.

# Standard input is the terminal even after `exec >log`.
_zs_mark() { builtin printf '\033]7770;1;%s;%s;%s;%s\a' "$1" "$_zs_shell" "$_zs_job" "${2-}" >&0; }

# Turns pagers off until the job ends. A variable that the job itself changes stays changed.
_zs_lend() {
  local name
  for name; do
    _zs_undo+="[[ \${$name-} == cat ]] && "
    if [[ ${!name+set} ]]; then
      builtin printf -v _zs_undo '%s%s=%q;' "$_zs_undo" "$name" "${!name}"
    else
      _zs_undo+="unset $name;"
    fi
    export "$name=cat"
  done
}

# Reads a job's pieces. What a person types meanwhile is kept in `keys`, to be replayed.
_zs_read() {
  local piece id= size last text=
  _zs_mark L
  while piece=; IFS= builtin read -r -t 2 -d $'\025' piece; do
    [[ $piece == *'#7770:'* ]] || { keys+=$piece$'\025'; continue; }
    keys+=${piece%%'#7770:'*} piece=${piece#*'#7770:'}
    [[ $id == "${piece::12}" ]] || text=
    id=${piece::12} last=${piece:13:1} size=${piece:15:7} text+=${piece:23}
    [[ $last == + ]] && _zs_mark L && continue
    [[ $id != "$_zs_last" && ${#text} -eq 10#$size ]] || return 1
    _zs_job=$id _zs_last=$id
    builtin printf -v _zs_command %b "$text"
    [[ -t 8 && -t 9 ]] || [[ ! -p /dev/fd/8 && ! -p /dev/fd/9 ]] || flags+=p
    _zs_mark A "$flags;$text"
    return 0
  done
  keys+=$piece
  return 1
}

# Bound to Ctrl-^. It puts the command on the line, and binds the key that comes next to the rest.
_zs_take() {
  local keys= flags= line next=
  _zs_erase
  if [[ ! $_zs_job ]] && _zs_read; then
    _zs_ignore=${HISTIGNORE-} _zs_chars=${histchars-'!^#'} HISTIGNORE='**?' histchars=
    _zs_lend @PAGERS@ @SET_PAGERS@
    export ZMXSESSION_JOB=$_zs_job
    line=$_zs_command
    [[ $line == *$'\n'* ]] && line="{ ${_zs_old:+:; }$line"$'\n}'
    ((${#line} <= _zs_longest)) || line='eval "$_zs_command"'
    [[ $_zs_old && $line == *[^[:print:][:space:]]* ]] && line='eval "$_zs_command"'
    # bash would ask for the rest of an unfinished command, and go on after a malformed line.
    _zs_parses
    (($? == 7)) || line=$_zs_complain
    if [[ $_zs_old ]]; then
      # There is no PS0, but the hooks run between two lines. The draft goes to the kill ring.
      _zs_blank=1
      _zs_quote $'\n'"$line"
      next='\C-x\C-]i\C-x\C-]e \C-x\C-]k'$_zs_quoted
    else
      _zs_draft=${READLINE_LINE:-$_zs_kept} _zs_kept= _zs_point=$READLINE_POINT
      READLINE_LINE=$line READLINE_POINT=${#line}
    fi
    next+='\C-x\C-]a\C-x\C-]b' _zs_intact=
    _zs_then b '\C-x\C-_\C-x\C-]c'
    # With standard error elsewhere, neither the line nor PS0 is shown.
    [[ -t 9 ]] || _zs_mark S
  fi
  keys=${keys//$'\036'} _zs_quoted=
  [[ $keys ]] && _zs_quote "$keys" keys
  builtin bind '"\C-x\C-]n": "'"$next$_zs_quoted"'"'
}

# Returns 7 if the command is whole and well formed. Its subshells are substitutions, since after
# any other, bash would take the editor's terminal modes for the ones to go back to.
_zs_parses() {
  local trial="return 7; { $_zs_command"$'\n}'
  if [[ $_zs_old ]]; then
    # An old bash's eval runs the lines that follow an error.
    trial=$(_zs_check) && return 7
  elif [[ $trial == *'<<'* || $trial == *'('* ]]; then
    # A failure inside a here-document or a substitution damages the parser.
    trial=$(eval "$trial")
  else
    command eval "$trial"
  fi
}

# After an unclosed quote in eval, bash 5.2 misreads the next line unless another eval comes first.
_zs_mend() { eval :; return "$1"; }

_zs_check() { builtin printf '{ :; %s\n}' "$_zs_command" | "$BASH" -O extglob -n; }

# Writes text, or with a second argument keys, as a readline macro.
_zs_quote() {
  local LC_ALL=C at code
  _zs_quoted=
  for ((at = 0; at < ${#1}; at++)); do
    builtin printf -v code %d "'${1:at:1}"
    [[ $# == 1 && ($code -ge 0 && $code -lt 32 || $code == 127) ]] && _zs_quoted+='\C-x\C-]q'
    builtin printf -v code '\\%03o' "$((code & 255))"
    _zs_quoted+=$code
  done
}

# Says what the key b or c does at the next prompt.
_zs_then() {
  local map=emacs
  [[ -o vi ]] && map=vi-insert
  builtin bind -m "$map" '"\C-x\C-]'"$1"'": "'"$2"'"'
}

# Runs at the prompt that follows a job, if there is a draft or the job has changed the hooks.
_zs_after() {
  local code=$?
  [[ $_zs_job && ${PROMPT_COMMAND-} != "$_zs_first"* ]] && _zs_end E "$code"
  _zs_erase
  _zs_then c ''
  # This may be the prompt of a `read` in the job. The draft then waits for the next job's end.
  [[ $_zs_job ]] && _zs_kept=$_zs_draft && return
  if [[ ! $_zs_intact ]]; then
    # A blank line makes bash take up the mended prompts.
    _zs_hook
    _zs_intact=1
    _zs_then c '\C-x\C-]a\C-x\C-]b'
  elif [[ $_zs_draft ]]; then
    READLINE_LINE=$_zs_draft READLINE_POINT=$_zs_point _zs_draft=
  fi
}

# An old bash leaves the prompt behind when it runs a key's command.
_zs_erase() { [[ ! $_zs_old ]] || builtin printf '\033[A\r\033[K' >&0; }

_zs_end() {
  _zs_mark "$1" "$2"
  _zs_ended=1
  [[ $_zs_job ]] || return
  _zs_ready=$_zs_ready_head$_zs_job';'$2$'\a\002' histchars=${histchars:-${_zs_chars-'!^#'}}
  # The job may have added to HISTIGNORE, so only our part of it goes.
  [[ ${HISTIGNORE-} == *'**?'* ]] && HISTIGNORE=${HISTIGNORE%%'**?'*}$_zs_ignore${HISTIGNORE#*'**?'}
  eval "$_zs_undo"
  unset ZMXSESSION_JOB
  _zs_job= _zs_undo= _zs_command=
}

_zs_prompt() {
  local code=$?
  [[ ! $_zs_blank && $PROMPT_COMMAND == "$_zs_first"* ]] && _zs_end P "$code"
  return "$code"
}

# Keeps our hooks first and last, and our marks at the ends of the prompts, which themes rewrite.
_zs_hook() {
  local code=$? hook hooks=() all=${PROMPT_COMMAND[*]-}
  # In a list of hooks, each gets the command's own $?.
  [[ $_zs_job && $_zs_list ]] && _zs_end P "$code"
  if [[ $all != "$_zs_first"*"$_zs_final" && ! $_zs_job ]]; then
    for hook in "${PROMPT_COMMAND[@]-}"; do
      hook=${hook//"$_zs_first"} hook=${hook//"$_zs_final"} hook=${hook%__bp_interactive_mode}
      [[ $hook || ${#hooks[@]} == 0 ]] && hooks+=("$hook")
    done
    hooks[0]=$_zs_first${hooks[0]}
    [[ $_zs_list ]] && PROMPT_COMMAND=("${hooks[@]}" "$_zs_final") || PROMPT_COMMAND=$hooks$_zs_final
  elif [[ $_zs_ended && ! $_zs_job ]]; then
    _zs_ended= _zs_intact=1
    [[ $_zs_draft ]] || _zs_then b "${_zs_old:+\C-x\C-]y\C-x\C-]d}"
  fi
  [[ ${PS1-} == *"$_zs_r" ]] || PS1=${PS1-} PS1=${PS1//"$_zs_r"}$_zs_r
  [[ ${PS0-} == *"$_zs_start" ]] || PS0=${PS0-} PS0=${PS0//"$_zs_start"}$_zs_start
  [[ ${PS2-} == *'${_zs_more-}' ]] || PS2=${PS2-}'${_zs_more-}'
  [[ $_zs_blank ]] && _zs_blank= && _zs_mark S
  [[ -t 9 || $_zs_job ]] || _zs_mark R
}

_zs_job= _zs_last= _zs_undo= _zs_draft= _zs_kept= _zs_blank= _zs_ended= _zs_intact=
_zs_old= _zs_longest=20000
_zs_shell=@SHELL@ _zs_list= _zs=$((BASH_VERSINFO[0] * 100 + BASH_VERSINFO[1]))
_zs_complain='eval "$_zs_command" || _zs_mend $?'
((_zs < 404)) && _zs_shell=old$_zs_shell _zs_old=1 _zs_longest=1000 _zs_complain=_zs_check
# A list cannot be exported.
((_zs >= 501)) && [[ $(declare -p PROMPT_COMMAND 2>&1) != 'declare -x'* ]] && _zs_list=1
# The prompts and hooks name variables that are not exported, so they do nothing in a child shell.
shopt -s promptvars
_zs_s=$'\033]7770;1;S;'$_zs_shell';' _zs_bell=$';\a'
_zs_ready_head=$'\001'${_zs_s/;S;/;R;}
_zs_ready=$_zs_ready_head$_zs_bell$'\002' _zs_more=${_zs_ready/;R;/;C;}
_zs_r='${_zs_ready-}' _zs_start='${_zs_s+$_zs_s$_zs_job$_zs_bell}'
# Silences traces and DEBUG traps. `&& :` keeps `set -e` and ERR traps out, and $? as it was.
_zs_quiet='8>&1 9>&2 >/dev/null 2>&1'
_zs_first="{ \${_zs_shell+\"_zs_prompt\"} && :; } $_zs_quiet"$'\n'
_zs_final=$'\n'"{ \${_zs_shell+\"_zs_hook\"} && :; } $_zs_quiet"
# bash-preexec needs this hook of its own to be the last.
declare -F __bp_interactive_mode >/dev/null && _zs_final+=$'\n__bp_interactive_mode'

for _zs in emacs vi-insert vi-command; do
  bind -m "$_zs" -x '"\C-x\C-^": { _zs_take "$_" && : "$_"; } '"$_zs_quiet"
  bind -m "$_zs" -x '"\C-x\C-_": { _zs_after "$_" && : "$_"; } '"$_zs_quiet"
  bind -m "$_zs" '"\C-^": "\C-x\C-^\C-x\C-]n"'
  bind -m "$_zs" '"\C-x\C-]b": "\C-x\C-_\C-x\C-]c"'
  bind -m "$_zs" '"\C-x\C-]i": ""'
  for _zs_key in a:accept-line e:end-of-line k:unix-line-discard q:quoted-insert y:yank \
    d:backward-delete-char; do
    bind -m "$_zs" '"\C-x\C-]'"${_zs_key::1}\": ${_zs_key:2}"
  done
done
bind -m vi-command '"\C-x\C-]i": vi-append-eol'
_zs=$(HISTTIMEFORMAT= history 1)
if [[ $_zs == *'eval \x23'* ]]; then
  # An old bash would go on counting the line as unsaved, and save the one before it twice.
  if [[ $_zs_old && ${HISTFILE-} ]]; then
    history -a /dev/stdout | command sed '$d' >>"$HISTFILE"
    history -a /dev/null
  fi
  history -d "$((${_zs%%eval*}))"
fi
# A shell that a job started has inherited what was only lent to the job.
for _zs in @PAGERS@ @OWN_PAGERS@; do [[ ${ZMXSESSION_JOB-} && ${!_zs-} == cat ]] && unset "$_zs"; done
[[ ${HISTIGNORE-} ]] && HISTIGNORE=${HISTIGNORE/\*\*\?}
unset x23 ZMXSESSION_JOB
_zs_hook 9>&2
