# Sets zsh up for jobs. docs/shells.md describes the marks and the pieces.
# Comments must have lines of their own, since those lines are not sent.
# It is parsed and run in a function, with zsh's own options and no aliases.

builtin printf '@ERASE@'

_zs_mark() { builtin printf '\033]7770;1;%s;%s;%s;%s\a' "$1" "$_zs_shell" "$_zs_job" "${2-}" >&$_zs_tty; }

# Gives variables a value until the job ends. One that the job itself changes stays changed.
_zs_lend() {
  local name back
  for name in $@[3,-1]; do
    [[ ${(tP)name} != *readonly* ]] || continue
    ((${(P)+name})) && back="$name=${(qq)${(P)name}}" || back="unset $name"
    _zs_undo+=("[[ \${$name-} != ${(qq)2} ]] || $back")
    typeset $1 $name=$2
  done
}

# Reads a job's pieces. What a person types meanwhile is kept in `_zs_keys`, to be replayed.
_zs_read() {
  emulate -L zsh
  local data more piece text id end=$'\025'
  _zs_mark L
  while sysread -t 2 -i $_zs_tty more; do
    data+=$more
    while [[ $data == *'#7770:'*$end* ]]; do
      _zs_keys+=${data%%'#7770:'*} data=${data#*'#7770:'}
      piece=${data[1,${data[(i)$end]}-1]}
      [[ $id == $piece[1,12] ]] || text=
      id=$piece[1,12] data=${data[$#piece+2,-1]} text+=${piece[24,-1]}
      [[ $piece[14] == + ]] && _zs_mark L && continue
      _zs_keys+=$data
      [[ $id != $_zs_last && $#text -eq $piece[16,22] ]] || return 1
      _zs_job=$id _zs_last=$id _zs_command=${(g::)text}
      _zs_mark A "$_zs_piped;$text"
      return 0
    done
  done
  _zs_keys+=$data
  return 1
}

# The command is two levels deep, so that no stray `}` can close what is around it.
_zs_parses() {
  [[ $_zs_command != *$'\036'* ]] && eval "'return' '0'; { if $_zs_command"$'\nthen; fi; }'
}

_zs_put() {
  emulate -L zsh
  # After a person's Ctrl-V, or r in vi mode, an earlier knock has gone into the draft.
  [[ $KEYMAP == vicmd && $RBUFFER == $'\036'* ]] && zle .undo
  LBUFFER=${LBUFFER%$'\036'}
  _zs_draft=$BUFFER _zs_point=$CURSOR POSTDISPLAY=
  # eval reports a command that is unfinished or malformed, where zsh would ask for more.
  (($1 == 0 && $#_zs_command <= 20000)) && BUFFER=$_zs_command || BUFFER='\eval "$_zs_command"'
  _zs_lend -gx cat @PAGERS@ @SET_PAGERS@
  _zs_lend -gx $_zs_job ZMXSESSION_JOB
  # This is printed before any precmd hook runs. Without our mark, it would be part of the output.
  [[ ${(t)PROMPT_EOL_MARK} == *readonly* ]] && typeset -g +r PROMPT_EOL_MARK
  _zs_lend -g $'%{\033]7770;1;P;'"$_zs_shell;$_zs_job;"$'%?\a%}'"${PROMPT_EOL_MARK-%B%S%#%s%b}" PROMPT_EOL_MARK
  [[ -o promptsp && -o promptcr ]] || _zs_precede
  preexec_functions=(${preexec_functions:#_zs_begin} _zs_begin)
  zle .accept-line
}

# zsh prints no PROMPT_EOL_MARK now, and calls precmd before any hook. So for this job, precmd
# itself begins with the mark.
_zs_precede() {
  emulate -L zsh +o aliases
  (($+functions[precmd])) || return 0
  functions[precmd]=$'_zs_ending && :\n'$functions[precmd]
  _zs_undo+=('[[ $functions[precmd] != ?_zs_ending* ]] || functions[precmd]=${functions[precmd]#*:}')
}

_zs_ending() {
  local code=$?
  _zs_mark P "$code"
  return "$code"
} 2>/dev/null

# Bound to Ctrl-^. It emulates nothing, since the options that it sets must outlast it.
_zs_take() {
  if [[ $CONTEXT == start ]] && _zs_read; then
    # If histchars is read-only, only eval keeps history expansion away.
    [[ ${(t)histchars} != *readonly* ]] && _zs_parses && _zs_put 0 || _zs_put 1
    _zs_options=(correct "${options[correct]}" interactivecomments "${options[interactivecomments]}")
    setopt nocorrect interactivecomments
    [[ ${(t)histchars} == *readonly* ]] || _zs_histchars=$histchars histchars=$'\036\036#'
  elif [[ $CONTEXT == start ]]; then
    _zs_mark R
    _zs_replay
  elif [[ $CONTEXT == cont && -n $_zs_job ]]; then
    zle .send-break
  fi
} 2>/dev/null

_zs_replay() {
  [[ -z $_zs_keys ]] || zle -U -- "${_zs_keys//$'\036'}"
  _zs_keys=
}

_zs_reset() {
  [[ -n ${_zs_options[*]} ]] || return 0
  options+=("${_zs_options[@]}")
  _zs_options=()
  [[ ${(t)histchars} == *readonly* ]] || histchars=$_zs_histchars
}

# The line goes to a history list of its own, which zsh then drops.
_zs_history() { [[ -z $_zs_job ]] || fc -p; } 2>/dev/null

_zs_begin() {
  # A trace of what follows the mark would be output. zsh turns it on again as we return.
  set +x
  {
    _zs_reset
    # After `set -a`, our variables would reach every program.
    [[ ! -o allexport ]] || typeset -g +x -m '_zs*' histchars
    _zs_mark S
  } always {
    # Ctrl-C in a hook drops the command, but leaves $? as it was.
    ((TRY_BLOCK_INTERRUPT < 1)) || _zs_mark P 130
  }
} 2>/dev/null

_zs_prompt() {
  { _zs_code=$?; _zs_mark P "$_zs_code"; } 2>/dev/null
  [[ -p /dev/fd/1 || -p /dev/fd/2 ]] && _zs_piped=p || _zs_piped=
  _zs_end
}

_zs_end() {
  _zs_reset
  [[ -z $_zs_job ]] || _zs_ended=$_zs_job _zs_ended_with=$_zs_code
  _zs_job= _zs_command=
  _zs_hook
  # After `emulate sh`, the function of zsh's that calls _zs_ready needs zsh's options back.
  [[ ! -o shglob ]] ||
    emulate zsh +o aliases -c 'functions[azhw:zle-line-init]=$functions[azhw:zle-line-init]'
} 2>/dev/null

_zs_ready() {
  _zs_code=$?
  if [[ $CONTEXT == cont && -n $_zs_job ]]; then
    # A few unfinished commands, such as `true &&`, get past the check.
    _zs_mark S
    print -u $_zs_tty 'zsh: the command is unfinished'
    zle -U $'\036'
  fi
  [[ $CONTEXT == start ]] || { [[ -n $_zs_job ]] || _zs_mark C; return 0; }
  [[ -z $_zs_job ]] || _zs_end
  _zs_job=$_zs_ended _zs_mark R "$_zs_ended_with"
  [[ -z $_zs_draft ]] || BUFFER=$_zs_draft CURSOR=$_zs_point _zs_draft=
  _zs_replay
} 2>/dev/null

# Puts back what was lent, and what reading a start-up file again may have undone.
_zs_hook() {
  emulate -L zsh +o aliases
  local map undo
  # The latest comes first, since Ctrl-C may have left an earlier job's loans behind.
  # Each has its own eval, which fails if the job has made the variable read-only.
  for undo in ${(Oa)_zs_undo}; eval $undo
  _zs_undo=()
  precmd_functions=(_zs_prompt ${precmd_functions:#_zs_prompt})
  preexec_functions=(${preexec_functions:#_zs_begin} _zs_begin)
  zshaddhistory_functions=(${zshaddhistory_functions:#_zs_(history|once)} _zs_history)
  for map in main emacs viins vicmd; bindkey -M $map '^^' _zs_take
  [[ $widgets[zle-line-init] == $_zs_widget ]] && return
  add-zle-hook-widget line-init _zs_ready
  _zs_widget=$widgets[zle-line-init]
}

typeset -g _zs_shell=@SHELL@ _zs_job= _zs_last= _zs_draft= _zs_keys= _zs_piped=
typeset -g _zs_ended= _zs_ended_with= _zs_widget=none
typeset -ga _zs_options _zs_undo
zmodload -F zsh/system b:sysread b:sysopen
zmodload zsh/zleparameter
[[ -n ${_zs_tty-} ]] || sysopen -rw -o cloexec -u _zs_tty "$TTY" || sysopen -rw -o cloexec -u _zs_tty /dev/tty
autoload -Uz add-zle-hook-widget
zle -N _zs_take
# The set-up line stays in the history until the next line, so a blank one is entered.
_zs_keys=$' \r'
# A shell that a job started has inherited what was only lent to the job.
for _zs in @PAGERS@ @OWN_PAGERS@; do [[ -z ${ZMXSESSION_JOB-} || ${(P)_zs-} != cat ]] || unset $_zs; done
_zs_hook
unset x23 _zs_reader ZMXSESSION_JOB _zs_n
