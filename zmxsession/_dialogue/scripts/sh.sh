# Sets up dash, busybox and other shells with no hook but the prompt. docs/shells.md has the rest.
# Comments must have lines of their own, since those lines are not sent.
# These shells cannot turn aliases off, so each command has a backslash before it.

_zs_switches=$-
\set +a
\printf '@ERASE@'

_zs_mark() { \printf '\033]7770;1;%s;%s;%s;%s\7' "$1" "$_zs_shell" "$_zs_job" "${2-}" >&0; }
_zs_return() { \return "$1"; }
# The command is two levels deep, so that no stray `}` can close what is around it.
_zs_parses() { \command eval "\\return 0; { until $_zs_command${_zs_lf}do :; done; }"; }

# Reads a job's pieces. Any other line ends that, so that a caller who dies here blocks nobody.
_zs_take() {
  \set -- "$?"
  # After `set -a`, our variables would reach every program.
  case $- in *a*) \local - && \set +a ;; esac
  _zs_code=$1 _zs_id= _zs_flags=
  # If a pager has become read-only, this line would be dropped. The next knock gets through.
  \command eval "$_zs_pagers _zs_return 0" || { _zs_list_pagers; \return 1; }
  _zs_mark L
  while IFS= \read -r _zs_piece; do
    case $_zs_piece in *'#7770:'*) ;; *) \return 1 ;; esac
    _zs_piece=${_zs_piece#*#7770:}
    \[ "$_zs_id" = "${_zs_piece%% *}" ] || _zs_id=${_zs_piece%% *} _zs_text=
    _zs_text=$_zs_text${_zs_piece#* * * }
    case $_zs_piece in ????????????' +'*) _zs_mark L && \continue ;; esac
    _zs_size=${_zs_piece#* * }
    \[ "$_zs_id" != "$_zs_job" ] && \[ "${#_zs_text}" -eq "${_zs_size%% *}" ] || \return 1
    _zs_job=$_zs_id _zs_command=$_zs_text
    case $_zs_text in *\\*) _zs_command=$(\printf %b "$_zs_text") ;; esac
    { \[ -p /dev/fd/8 ] || \[ -p /dev/fd/9 ]; } && _zs_flags=p
    _zs_mark A "$_zs_flags;$_zs_text"
    if _zs_parses; then
      # The command sees the last $?, and eval ends with 0, so that `set -e` acts as when typed.
      _zs_command="{ _zs_mark S; _zs_return $_zs_code && \\:; } 2>/dev/null; $_zs_command$_zs_lf"
      _zs_command=$_zs_command'{ _zs_code=$?; } 2>/dev/null'
    else
      _zs_mark S
    fi
    \unset _zs_code
    \return 0
  done
  \return 1
}

# Leaves out those that are read-only, since an assignment to one would drop the line.
_zs_list_pagers() {
  _zs_pagers=
  for _zs_name in @PAGERS@ @OWN_PAGERS@; do
    ! \command eval "$_zs_name=cat _zs_return 0" || _zs_pagers="$_zs_pagers $_zs_name=cat"
  done
}

# A job is run by an alias, since in a function it could not set the shell's arguments.
_zs_alias() {
  \set -- "$_zs_pagers"' ZMXSESSION_JOB=$_zs_job \command eval "$_zs_command"'
  \alias _zs="{ _zs_take; } 8>&1 9>&2 2>/dev/null &&$1; { _zs_end && \\:; } 9>&2 2>/dev/null"
  # After `stty raw`, Ctrl-U does not erase the "i" that comes before it.
  \alias "i${_zs_erase}_zs=_zs"
}

_zs_end() {
  \set -- "${_zs_code:-$?}"
  \unset _zs_code
  _zs_mark P "$1"
  _zs_alias
  case ${PS1-} in "$_zs_first"*"$_zs_final") ;; *) PS1=$_zs_first${PS1-}$_zs_final ;; esac
  # With standard error elsewhere, the prompt is not shown.
  \[ -t 9 ] || _zs_mark R
  \return "$1"
}

_zs_shell=@SHELL@ _zs_job= _zs_code=0 _zs_open= _zs_close= _zs_lf='
'
# busybox, which has a `help`, must be told what takes up no room in a prompt.
\[ "$(\command -v help)${BASH_VERSION-}" = help ] && _zs_open='\[' _zs_close='\]'
# Ctrl-C drops the rest of a line, so the prompt reports the end too.
_zs_p=$_zs_open$(\printf '\033]7770;1;P;%s;' "$_zs_shell") _zs_bell=$(\printf '\7')$_zs_close
_zs_ready=$_zs_open$(\printf '\033]7770;1;R;%s;;' "$_zs_shell")$_zs_bell
_zs_first='${_zs_p+$_zs_p$_zs_job;$?$_zs_bell}' _zs_final='${_zs_ready-}'
# A shell that a job started has inherited what was only lent to the job.
for _zs_name in @PAGERS@ @OWN_PAGERS@; do
  \[ "${ZMXSESSION_JOB-}" ] && \eval "\\[ \"\${$_zs_name-}\" = cat ]" && \unset "$_zs_name"
done
# bash without its line editor.
if \[ "${BASH_VERSION-}" ]; then
  \command eval 'HISTIGNORE=_zs${HISTIGNORE:+:$HISTIGNORE}' 2>/dev/null || \:
  _zs_name=$(HISTTIMEFORMAT= \builtin history 1)
  case $_zs_name in *'eval \x23'*) \builtin history -d "$((${_zs_name%%\"*}))" ;; esac
fi
_zs_erase=$(\printf '\25')
# This is called in place of the alias, after a person's `unalias -a`. The next knock gets through.
\unalias _zs 2>/dev/null || \:
_zs() {
  \set -- "$?"
  _zs_alias
  case $- in *e*) ;; *) \return "$1" ;; esac
}
_zs_list_pagers 2>/dev/null
_zs_end 9>&2
case $_zs_switches in *a*) \set -a ;; esac
\unset x23 _zs_reader ZMXSESSION_JOB _zs_switches
