# Sets fish up for jobs. docs/shells.md describes the marks and the pieces.
# Comments must have lines of their own, since those lines are not sent.
# An alias is a function here, so each name that fish does not reserve has `builtin` or `command`.

builtin printf '@ERASE@'

function _zs_mark
    builtin printf '\033]7770;1;%s;%s;%s;%s\a' $argv[1] $_zs_shell "$argv[3]$_zs_job" "$argv[2]" >/dev/tty
end

# Gives variables a value until the job ends. One that the job itself changes stays changed.
function _zs_lend -a value
    for name in $argv[2..]
        set -l back "set -eg $name"
        set -qg $name; and set back "set -g $name "(string escape -- $$name | string join ' ')
        set -gp _zs_undo "test \"\$$name\" = '$value'; and $back"
        set -gx $name $value
    end
end

# Whether no job can be taken. Before 3.5, no hook can put a draft back, so it is waited for.
function _zs_is_busy
    test -n "$_zs_job"; and return
    string match -q '3.4.*' $version; and builtin commandline | string length -q
end

# Bound to Ctrl-^. fish cannot replay keys, so it leaves a person's keys to the editor meanwhile.
function _zs_listen
    _zs_is_busy; and return
    set -g _zs_listening
    _zs_mark L
end

# Through sh, since fish's own `read` would start an editor. It gives up after so many tenths of a second.
function _zs_read -a tenths
    set -e _zs_listening
    command sh -c 't=$(stty -g); stty -icanon -echo min 0 time $0; read -r l; stty $t; printf %s "$l"' $tenths </dev/tty
end

# Bound to Ctrl-], with which each piece begins.
function _zs_take
    # With an empty IFS, substitutions are not split into lines.
    set -l IFS \n
    # The rest is here already, unless a network has split it. If Ctrl-C has discarded it, the wait
    # takes a person's keys instead, so it is short.
    set -l tenths 1
    set -q SSH_CONNECTION; and set tenths 3
    set -l piece (_zs_read $tenths | string match -r '^#7770:(.{12}) (.) (.{7}) (.*)\x15$')
    test -z "$_zs_job" -a -n "$piece"; or return
    test "$_zs_id" = $piece[2]; or set -g _zs_text
    set -g _zs_id $piece[2]
    set -g _zs_text "$_zs_text$piece[5]"
    test $piece[3] = +; and _zs_listen; and return
    set -g _zs_id
    if test $piece[2] = "$_zs_ended[2]" -o (string length -- $_zs_text) -ne $piece[4]; or _zs_is_busy
        _zs_mark R
        return
    end
    set -g _zs_command (builtin printf %b $_zs_text | string collect)
    _zs_lend cat @PAGERS@
    for name in @OWN_PAGERS@
        set -q $name; and _zs_lend cat $name
    end
    _zs_lend $piece[2] ZMXSESSION_JOB
    _zs_hook
    set -g _zs_point (builtin commandline -C)
    set -l draft (builtin commandline | string collect)
    # Ctrl-C can end this function anywhere, so what commits us to the job comes last.
    builtin commandline -r -- "$_zs_command"
    # eval reports a command that is unfinished or malformed, where fish would ask for more.
    test $piece[4] -le 20000; and builtin commandline --is-valid; or builtin commandline -r 'eval $_zs_command'
    set -g _zs_draft $draft
    set -g _zs_job $piece[2]
    set -q _zs_history; or set -g _zs_history $fish_history
    set -g fish_history ''
    builtin commandline -f execute
end

function _zs_reset --on-event fish_cancel
    set -q _zs_history; or return
    set -q _zs_history[1]; and set -g fish_history $_zs_history; or set -eg fish_history
    set -e _zs_history
end

# Ctrl-C can end a hook anywhere, or skip it. So a job that has ended is noted before all else.
function _zs_end --on-event fish_postexec
    set -l code $argv[2] $status
    set code $code[1]
    set -l job $_zs_job
    test -z "$job"; or set -g _zs_ended $code $job
    set -g _zs_job
    _zs_mark P $code $job
    _zs_reset
    set -q _zs_undo[1]; and string join \n -- $_zs_undo | builtin source
    set -g _zs_undo
    test -n "$job" -a -n "$_zs_draft"; or return
    builtin commandline -r -- $_zs_draft
    builtin commandline -C $_zs_point
end

function _zs_ready --on-event fish_prompt
    test -z "$_zs_job"; or _zs_end
    set -e _zs_listening
    for mode in default insert visual replace replace_one
        builtin bind -M $mode $_zs_keys[1] _zs_listen
        builtin bind -M $mode $_zs_keys[2] _zs_take
    end
    # The set-up line stays in the history until the next line, so a blank one is entered.
    set -e _zs_new; and builtin commandline -f execute; and return
    _zs_mark R $_zs_ended
end

# Handlers run in the order of their definition, and ours must be last before a command.
function _zs_hook
    function _zs_begin --on-event fish_preexec
        # A job that has begun already has lost its end to Ctrl-C, and its draft with it.
        if test -n "$_zs_job" -a "$_zs_job" = "$_zs_begun"
            set -g _zs_draft
            _zs_end '' 130
        end
        set -g _zs_begun $_zs_job
        _zs_reset
        # A person's Enter has overtaken a piece, which must not reach their command or the next
        # prompt. The mark comes first, so that no caller sends one when the wait is nearly over.
        set -q _zs_listening; and _zs_mark S; and _zs_read 3 >/dev/null
        set -g _zs_id
        # fish hands the terminal over only later, and an answer's Enter or Ctrl-D may come at once.
        test -n "$_zs_job"; and command stty icanon icrnl </dev/tty; and _zs_mark A "f;$_zs_text"
        _zs_mark S
    end
end

# A shell that a job started has inherited what was only lent to the job.
for _zs in @PAGERS@ @OWN_PAGERS@
    set -q ZMXSESSION_JOB; and test "$$_zs" = cat; and set -eg $_zs
end
set -eg x23 _zs_reader ZMXSESSION_JOB
set -g _zs_shell @SHELL@
set -g _zs_job
set -g _zs_new
set -g _zs_keys \x1e \x1d
string match -q '3.*' $version; or set _zs_keys ctrl-^ ctrl-]
_zs_hook
# Defining the other handlers again makes ours the first after a command.
for _zs in (builtin functions --handlers-type generic | string replace -rf '^fish_postexec (?!_zs_)' '' | string split \n)
    builtin functions $_zs | builtin source
end
builtin true
