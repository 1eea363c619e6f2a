# Sets bash up for jobs. docs/shells.md describes the marks and the pieces.
# Comments must have lines of their own, since those lines are not sent.
#
# A key's function cannot enter a line, so Ctrl-^ is a macro of private keys, each of which is
# Ctrl-X Ctrl-] and a letter. It calls _zs_take, which binds the key n to what should follow: the
# key a, which enters the line, and then b, which the next prompt reads.
# Functions need keys of two bytes in an old bash. _zs_take has Ctrl-X Ctrl-\, which nobody can
# press, since a person's Ctrl-X and our Ctrl-^ would call it without the rest of the macro.
#
# bash copies a function on each call, so what is rarely needed has functions of its own.
# Even local names have our prefix, since `local` cannot hide a variable that is read-only.

# Aliases are off until the end. What bash parses later has a backslash before each command.
_zs_switches=$-
\set +a
\shopt -q expand_aliases && _zs_switches+=+
\shopt -u expand_aliases
builtin printf '@ERASE@'

# Standard input is the terminal even after `exec >log`.
_zs_mark() { builtin printf '\033]7770;1;%s;%s;%s;%s\a' "$1" "$_zs_shell" "$_zs_job" "${2-}" >&0; }

# Says what a private key does. A third argument names vi's keymap, if it is not the present one.
# `bind` searches the whole keymap that it is given, so emacs mode gives it the small one of Ctrl-X.
_zs_then() {
  [[ -o vi ]] || { builtin bind -m emacs-ctlx "\"\C-]$1\": \"$2\""; return; }
  builtin bind ${3+"-m$3"} "\"\C-x\C-]$1\": \"$2\""
}

# Bound to Ctrl-^. What a person types meanwhile is kept in `_zs_keys`, and replayed behind the job.
_zs_take() {
  local _zs_keys= _zs_next=
  [[ $_zs_armed ]] && _zs_disarm
  if [[ ! $_zs_job ]] && _zs_read; then
    _zs_lend
    _zs_put
    _zs_next+='\C-x\C-]a\C-x\C-]b' _zs_intact=
    _zs_then b '\C-x\C-_\C-x\C-]c' vi-insert
    # With standard error elsewhere, neither the line nor PS0 is shown.
    [[ -t 9 ]] || _zs_mark S
  fi
  [[ $_zs_keys && ${_zs_keys//$'\036'} ]] && _zs_quote "${_zs_keys//$'\036'}" keys
  [[ $_zs_next == "$_zs_bound" && ! -o vi ]] || _zs_rebind
  [[ -o allexport ]] && _zs_unexport
}

# `bind` is slow, and one job's macro is nearly always the last one's.
_zs_rebind() {
  _zs_bound=unknown
  _zs_then n "$_zs_next"
  [[ -o vi ]] || _zs_bound=$_zs_next
}

# After `set -a`, our variables would reach every program, and mislead the prompts of a child shell.
_zs_unexport() { export -n "${!_zs@}" HISTIGNORE histchars; }

# After Ctrl-C in _zs_take the macro goes on, and the key n must not type its old text again.
_zs_disarm() {
  local _zs_map
  _zs_bound=unknown
  for _zs_map in emacs vi-insert vi-command; do builtin bind -m "$_zs_map" '"\C-x\C-]n": ""'; done
  _zs_armed=
}

# Reads a job's pieces, and fails unless it gets them all.
_zs_read() {
  local _zs_piece _zs_id= _zs_text= _zs_flags=
  while _zs_mark L; _zs_piece; do
    [[ $_zs_id == "${_zs_piece::12}" ]] || _zs_id=${_zs_piece::12} _zs_text=
    _zs_text+=${_zs_piece:23}
    [[ ${_zs_piece:13:1} == + ]] && continue
    [[ $_zs_id != "$_zs_last" && ${#_zs_text} -eq 10#${_zs_piece:15:7} ]] || return 1
    _zs_job=$_zs_id _zs_last=$_zs_id
    builtin printf -v _zs_command %b "$_zs_text"
    [[ -t 8 && -t 9 || ! -p /dev/fd/8 && ! -p /dev/fd/9 ]] || _zs_flags=p
    _zs_mark A "$_zs_flags;$_zs_text"
    return 0
  done
  return 1
}

# A piece arrives whole, so only its start is read with a time limit, which slows `read` down.
_zs_piece() {
  until [[ $_zs_keys == *'#7770:' ]]; do
    _zs_piece=
    IFS= builtin read -r -t 2 -d : _zs_piece || { _zs_keys+=$_zs_piece; return 1; }
    _zs_keys+=$_zs_piece:
  done
  _zs_keys=${_zs_keys%'#7770:'}
  IFS= builtin read -r -d $'\025' _zs_piece
}

# Puts the command in place of the draft. bash would ask for the rest of an unfinished command, and go
# on after a malformed line, so those are left to eval.
_zs_put() {
  local _zs_line=$_zs_command
  [[ ${#_zs_line} -gt 20000 || $_zs_line == *$'\n'* || ${histchars-!} ]] && _zs_wrap
  _zs_parses
  (($? == 7)) || { _zs_mend 0; _zs_line=$_zs_doubtful; }
  _zs_draft=${READLINE_LINE:-$_zs_kept} _zs_kept= _zs_point=$READLINE_POINT
  [[ $_zs_draft == *$'\036'* ]] && _zs_unknock
  READLINE_LINE=$_zs_line READLINE_POINT=${#_zs_line}
}

# After a person's Ctrl-V, an earlier knock has gone into the draft.
_zs_unknock() {
  # Before 5.0, the cursor is counted in bytes.
  ((BASH_VERSINFO < 5)) && local LC_ALL=C
  [[ ${_zs_draft::_zs_point} == *$'\036' ]] || return
  _zs_draft=${_zs_draft::_zs_point-1}${_zs_draft:_zs_point} _zs_point=$((_zs_point - 1))
}

# Lines in braces are parsed together, so a later one would miss an alias from an earlier one.
# If histchars is read-only, only eval keeps history expansion away.
_zs_wrap() {
  if [[ ${#_zs_line} -gt 20000 || ${histchars-!} ]] || _zs_may_alias; then
    _zs_line='\eval "$_zs_command"'
  else
    _zs_line="{ $_zs_line"$'\n}'
  fi
}

# Whether a line before the last can define an alias. A dot counts only as a command.
_zs_may_alias() {
  local _zs=$'(^|[\n;&|(){]|then|do|else)[ \t]*[.][ \t].*\n'
  case $_zs_line in
    *alias[[:blank:]]*$'\n'* | *source[[:blank:]]*$'\n'* | *eval[[:blank:]]*$'\n'*) return 0 ;;
    # The substitution keeps the user's BASH_REMATCH as it is.
    *.[[:blank:]]*$'\n'*) [[ $([[ $_zs_line =~ $_zs ]] && \builtin printf yes) ]] ;;
    *) return 1 ;;
  esac
}

# Returns 7 if the command is whole and well formed. A failure inside a here-document or a
# substitution damages the parser, so those get a subshell. That is a substitution itself, since
# after any other, bash would take the editor's terminal modes for the ones to go back to.
_zs_parses() {
  local _zs_trial=$_zs_open$_zs_command$_zs_close
  case $_zs_command in
    *'<<'* | *'('*) _zs_trial=$(\eval "$_zs_trial") ;;
    *) command eval "$_zs_trial" ;;
  esac
}

# After an unclosed quote or a final backslash in eval, bash misreads what it parses next.
_zs_mend() { eval '\:'; return "$1"; }

_zs_check() { builtin printf %s "$_zs_open$_zs_command$_zs_close" | "$BASH" -O extglob -n; }

# Adds text, or with a second argument keys, to the macro `_zs_next`.
_zs_quote() {
  local LC_ALL=C _zs_at _zs_code
  _zs_armed=1
  for ((_zs_at = 0; _zs_at < ${#1}; _zs_at++)); do
    builtin printf -v _zs_code %d "'${1:_zs_at:1}"
    (($# == 1 && (_zs_code >= 0 && _zs_code < 32 || _zs_code == 127))) && _zs_next+='\C-x\C-]q'
    builtin printf -v _zs_code '\\%03o' "$((_zs_code & 255))"
    _zs_next+=$_zs_code
  done
}

# Turns off the history, its expansion and the pagers.
_zs_lend() {
  _zs_ignore=${HISTIGNORE-} _zs_chars=${histchars-'!^#'}
  declare -g HISTIGNORE='**?' histchars= || _zs_set HISTIGNORE '**?' histchars ''
  # bash-preexec would give its hooks the person's last command again, from the history.
  [[ ${__bp_inside_preexec-} ]] && __bp_inside_preexec=1
  [[ @ANY_PAGER@ ]] && _zs_save_pagers
  export PAGER=cat GIT_PAGER=cat ZMXSESSION_JOB="$_zs_job"
}

# Lists each name, with its value if it has one. The list stays empty if none has.
_zs_save_pagers() {
  local _zs_name
  _zs_pagers=()
  for _zs_name in @PAGERS@ @SET_PAGERS@; do
    _zs_pagers+=("$_zs_name${!_zs_name+=${!_zs_name}}")
    export "$_zs_name=cat"
  done
}

# Turns them on again. What the job itself has set stays, and it may have added to HISTIGNORE.
_zs_restore() {
  [[ ${__bp_inside_preexec-} ]] && __bp_inside_preexec=0
  [[ ! $_zs_pagers && "${HISTIGNORE-} ${histchars-} ${PAGER-} ${GIT_PAGER-}" == '**?  cat cat' ]] &&
    declare -g histchars="$_zs_chars" HISTIGNORE="$_zs_ignore" &&
    unset PAGER GIT_PAGER ZMXSESSION_JOB || _zs_restore_each
}

_zs_restore_each() {
  local _zs_was=${HISTIGNORE-} _zs_name
  [[ $_zs_was == *'**?'* ]] && _zs_set HISTIGNORE "${_zs_was%%'**?'*}$_zs_ignore${_zs_was#*'**?'}"
  _zs_set histchars "${histchars:-$_zs_chars}"
  [[ $_zs_pagers ]] || _zs_pagers=(@PAGERS@)
  for _zs_was in "${_zs_pagers[@]}"; do
    _zs_name=${_zs_was%%=*}
    [[ ${!_zs_name-} == cat ]] || continue
    if [[ $_zs_was == *=* ]]; then export "$_zs_was"; else unset "$_zs_name"; fi
  done
  unset ZMXSESSION_JOB
  _zs_pagers=('')
}

_zs_is_writable() { local "$1"; } 2>/dev/null

# Takes names and values. A plain assignment to a read-only variable would end all our functions.
# `declare -g` does not, and is faster than this, but came with bash 4.2.
_zs_set() { while (($#)); do command eval "$1=\$2"; shift 2; done; }

_zs_end() {
  _zs_mark "$1" "$2"
  _zs_ended=1
  [[ $_zs_job ]] || return
  _zs_restore
  _zs_ready=$_zs_ready_head$_zs_job';'$2$'\a\002' _zs_job= _zs_command=
}

# The first prompt hook. If a job has put another before it, $? cannot be trusted here.
_zs_prompt() {
  local _zs_code=$?
  [[ ! $_zs_blank && $PROMPT_COMMAND == "$_zs_first"* ]] && _zs_end P "$_zs_code"
  return "$_zs_code"
}

# The last prompt hook. It keeps our marks at the ends of the prompts, which themes rewrite.
_zs_hook() {
  local _zs_code=$? _zs_all=${PROMPT_COMMAND[*]-}
  # In a list of hooks, each gets the command's own $?.
  [[ $_zs_job && $_zs_list ]] && _zs_end P "$_zs_code"
  if [[ $_zs_job ]]; then
    [[ $_zs_blank ]] && _zs_begin
    return
  elif [[ $_zs_all != "$_zs_first"*"$_zs_final" ]]; then
    _zs_rehook
  elif [[ $_zs_ended ]]; then
    _zs_ended= _zs_intact=1
    [[ $_zs_draft ]] || _zs_then b "$_zs_yank" vi-insert
  fi
  [[ ${PS1-} == *"$_zs_r" && ${PS0-} == *"$_zs_s" && ${PS2-} == *"$_zs_c" ]] || _zs_reprompt
  [[ $_zs_armed$_zs_reading || -o allexport || ! -t 9 ]] && _zs_tidy
}

_zs_tidy() {
  [[ $_zs_armed ]] && _zs_disarm
  [[ $_zs_reading ]] && _zs_reading= && command stty "$_zs_modes"
  [[ -o allexport ]] && _zs_unexport
  [[ -t 9 ]] || _zs_mark R
}

_zs_rehook() {
  local _zs _zs_hooks=()
  for _zs in "${PROMPT_COMMAND[@]-}"; do
    _zs=${_zs//"$_zs_first"} _zs=${_zs//"$_zs_final"} _zs=${_zs%__bp_interactive_mode}
    [[ $_zs || ${#_zs_hooks[@]} == 0 ]] && _zs_hooks+=("$_zs")
  done
  _zs_hooks[0]=$_zs_first${_zs_hooks[0]}
  [[ $_zs_list ]] && PROMPT_COMMAND=("${_zs_hooks[@]}" "$_zs_final") ||
    PROMPT_COMMAND=$_zs_hooks$_zs_final
}

_zs_reprompt() {
  PS0=${PS0-} PS1=${PS1-} PS2=${PS2-}
  PS0=${PS0//"$_zs_s"}$_zs_s PS1=${PS1//"$_zs_r"}$_zs_r PS2=${PS2//"$_zs_c"}$_zs_c
}

# The key b runs this at the prompt behind a job, if there is a draft or the hooks have changed.
_zs_after() {
  local _zs_code=$?
  [[ $_zs_job && ${PROMPT_COMMAND-} != "$_zs_first"* ]] && _zs_end E "$_zs_code"
  _zs_erase
  _zs_then c '' vi-insert
  if [[ $_zs_job ]]; then
    # This is the prompt of a `read` in the job, so the draft must wait for the next job's end.
    _zs_kept=$_zs_draft
  elif [[ ! $_zs_intact ]]; then
    # A blank line makes bash take up the mended prompts.
    _zs_hook
    _zs_intact=1
    _zs_then c '\C-x\C-]a\C-x\C-]b' vi-insert
  elif [[ $_zs_draft ]]; then
    READLINE_LINE=$_zs_draft READLINE_POINT=$_zs_point _zs_draft=
  fi
  [[ -o allexport ]] && _zs_unexport
}

_zs_erase() { :; }

_zs_job= _zs_last= _zs_draft= _zs_kept= _zs_blank= _zs_ended= _zs_intact= _zs_old= _zs_yank=
_zs_shell=@SHELL@ _zs_list= _zs=$((BASH_VERSINFO[0] * 100 + BASH_VERSINFO[1]))
_zs_armed=1 _zs_bound=unknown _zs_reading= _zs_chars='!^#' _zs_ignore= _zs_pagers=('')
# A command is tried between these. They are two levels deep, so that no stray `}` can close them.
_zs_open='\return 7; { until ' _zs_close=$'\ndo :; done; }'
_zs_doubtful='\eval "$_zs_command" && _zs_mend 0 || _zs_mend $?'
# bash 5.0 exits after an unfinished command in eval.
if ((_zs == 500)); then
  _zs_doubtful='_zs_check && \eval "$_zs_command"'
  _zs_parses() { local _zs_trial; _zs_trial=$(\eval "$_zs_open$_zs_command$_zs_close"); }
fi
# In 4.4 and 5.0, readline would hold a Ctrl-C back until the job is on the line, and leave it
# there. Setting a trap gives the signal back to bash. `trap -p` fails here if the user has one.
_zs_wake=
((_zs == 404 || _zs == 500)) && _zs_wake='_zs_take_signal "$_"; '
_zs_take_signal() { ! trap -p INT >&- || { trap : INT; trap - INT; }; }
# A list of hooks cannot be exported.
((_zs >= 501)) && [[ $(declare -p PROMPT_COMMAND 2>&1) != 'declare -x'* ]] && _zs_list=1

# Before 4.4, there is no PS0, and macOS's 3.2 gives a key's function no access to the line. So a
# macro puts the draft in the kill ring, with Ctrl-_ for its cursor, and types the command. A blank
# line goes first, since the prompt hooks run between the two.
if ((_zs < 404)); then
  _zs_shell=old$_zs_shell _zs_old=1 _zs_yank='\C-x\C-]y\C-x\C-]s\C-_\C-x\C-]d'
  # Its `read` drops what it has when the time is up, so a person's keys are read one by one.
  # Ctrl-C in `read` leaves the terminal without echo, which the next prompt mends.
  _zs_modes=$(command stty -g)
  _zs_piece() {
    local _zs_key
    _zs_reading=1
    while [[ $_zs_keys != *'#7770:' ]] && IFS= builtin read -r -t 2 -d '' -n 1 _zs_key; do
      _zs_keys+=$_zs_key
    done
    [[ $_zs_keys == *'#7770:' ]] && _zs_keys=${_zs_keys%'#7770:'} &&
      IFS= builtin read -r -t 2 -d $'\025' _zs_piece
    _zs_key=$? _zs_reading=
    return "$_zs_key"
  }
  # Its eval would run the lines that follow an error, and a subshell here can survive Ctrl-C as
  # a second shell. So only one short line is checked here, and the rest on the line itself.
  _zs_put() {
    local _zs_line=$_zs_command
    [[ ${#_zs_line} -le 1000 && $_zs_line != *'<<'* && ${_zs_line//$'\t'} != *[^[:print:]]* ]] &&
      [[ ! ${histchars-!} ]] && _zs_is_writable LC_ALL && _zs_parses
    (($? == 7)) || _zs_line='_zs_check && \eval "$_zs_command"'
    _zs_blank=1 _zs_next='\C-x\C-]i\C-x\C-]q\C-_\C-x\C-]e\C-x\C-]k'
    _zs_quote $'\n'"$_zs_line"
  }
  _zs_parses() { command eval "$_zs_open$_zs_line$_zs_close"; }
  # The hooks may be running because of Ctrl-C instead. Only then is a prompt shown next.
  _zs_begin() {
    _zs_blank= _zs_ready=$_zs_ready_head$_zs_job$';130\a\002'
    [[ -o allexport ]] && _zs_unexport
    _zs_mark S
  }
  _zs_prepare() {
    _zs_erase
    [[ ! $_zs_job ]] || _zs_end P 130
  }
  # Before 4.1, it leaves the prompt behind when it runs a key's function.
  ((_zs < 401)) && _zs_erase() { builtin printf '\033[A\r\033[K' >&0; }
fi

# The prompts and hooks name variables that are not exported, so they do nothing in a child shell.
shopt -s promptvars
_zs_start=$'\033]7770;1;S;'$_zs_shell';' _zs_bell=$';\a'
_zs_ready_head=$'\001'${_zs_start/;S;/;R;}
_zs_ready=$_zs_ready_head$_zs_bell$'\002' _zs_more=${_zs_ready/;R;/;C;}
_zs_s='${_zs_start+$_zs_start$_zs_job$_zs_bell}' _zs_r='${_zs_ready-}' _zs_c='${_zs_more-}'
# This silences traces and DEBUG traps. `&& :` keeps `set -e` and ERR traps out, and $? as it was.
_zs_quiet='>/dev/null 2>&1'
_zs_first='{ ${_zs_shell+"_zs_prompt"} && \:; } '$_zs_quiet$'\n'
_zs_final=$'\n''{ ${_zs_shell+"_zs_hook"} && \:; } 9>&2 '$_zs_quiet
# bash-preexec needs this hook of its own to be the last.
declare -F __bp_interactive_mode >/dev/null && _zs_final+=$'\n__bp_interactive_mode'
# After 0.6 it also moves its first hook ahead of ours at each prompt, which is slow.
declare -F __bp_install_prompt_command >/dev/null && __bp_install_prompt_command() { return 1; }

for _zs in emacs vi-insert vi-command; do
  _zs_key=$_zs_wake${_zs_old:+'_zs_prepare "$_"; '}'_zs_take "$_"'
  builtin bind -m "$_zs" -x '"\C-x\034": { '"$_zs_key"' && \: "$_"; } 8>&1 9>&2 '"$_zs_quiet"
  builtin bind -m "$_zs" -x '"\C-x\C-_": { _zs_after "$_" && \: "$_"; } 9>&2 '"$_zs_quiet"
  builtin bind -m "$_zs" '"\C-^": "\C-x\034\C-x\C-]n"'
  builtin bind -m "$_zs" '"\C-x\C-^": "\C-x\034\C-x\C-]n"'
  builtin bind -m "$_zs" '"\C-x\C-]b": "\C-x\C-_\C-x\C-]c"'
  builtin bind -m "$_zs" '"\C-x\C-]i": ""'
  for _zs_key in a:accept-line e:end-of-line k:unix-line-discard q:quoted-insert y:yank \
    s:character-search-backward d:delete-char; do
    builtin bind -m "$_zs" '"\C-x\C-]'"${_zs_key::1}\": ${_zs_key:2}"
  done
done
builtin bind -m vi-command '"\C-x\C-]i": vi-insertion-mode'

_zs=$(HISTTIMEFORMAT= builtin history 1)
if [[ $_zs == *'eval \x23'* ]]; then
  # An old bash would go on counting the line as unsaved, and save the one before it twice.
  if [[ $_zs_old && ${HISTFILE-} ]]; then
    builtin history -a /dev/stdout | command sed '$d' >>"$HISTFILE"
    builtin history -a /dev/null
  fi
  builtin history -d "$((${_zs%%\"*}))"
fi

# A shell that a job started has inherited what was only lent to the job.
for _zs in @PAGERS@ @OWN_PAGERS@; do
  [[ ${ZMXSESSION_JOB-} && ${!_zs-} == cat ]] && unset "$_zs"
done
[[ ${HISTIGNORE-} == *'**?'* ]] && _zs_set HISTIGNORE "${HISTIGNORE/\*\*\?}" 2>/dev/null
# Without its hooks and prompts, the shell could not tell where a job ends.
for _zs in PROMPT_COMMAND PS0 PS1 PS2 ''; do [[ $_zs ]] && _zs_is_writable "$_zs" || break; done
if [[ $_zs ]]; then
  builtin printf 'zmxsession: %s is read-only\n\033]7770;1;S;sh;;\a' "$_zs" >&0
else
  _zs_hook 9>&2 && :
fi
[[ $_zs_switches == *a* ]] && set -a
[[ $_zs_switches == *+ ]] && shopt -s expand_aliases
\unset x23 _zs_reader ZMXSESSION_JOB _zs_switches
