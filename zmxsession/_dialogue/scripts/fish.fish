# Sets fish up for jobs. docs/shells.md describes the marks and the pieces.
# Comments must have lines of their own, since those lines are not sent.

function _zs_mark
    printf '\033]7770;1;%s;%s;%s;%s\a' $argv[1] $_zs_shell "$_zs_job" "$argv[2]" >/dev/tty
end

# Gives variables a value until the job ends. One that the job itself changes stays changed.
function _zs_lend -a value
    for name in $argv[2..]
        set -l back "set -eg $name"
        set -qg $name; and set back "set -g $name "(string escape -- $$name | string join ' ')
        set -ga _zs_undo "test \"\$$name\" = '$value'; and $back"
        set -gx $name $value
    end
end

# Reads a job's pieces, through sh since fish's own `read` would start an editor.
function _zs_read
    set -l text ''
    set -l id
    _zs_mark L
    stty min 0 time 20 </dev/tty
    while set -l line (sh -c 'IFS= read -r line; code=$?; printf %s "$line"; exit $code' </dev/tty)
        set -l piece (string match -r -- '^(.*?)#7770:(.{12}) (.) (.{7}) (.*)\x15$' "$line")
        or begin
            set -g _zs_keys "$_zs_keys$line"\r
            continue
        end
        set -g _zs_keys "$_zs_keys$piece[2]"
        test "$id" = $piece[3]; or set text ''
        set id $piece[3]
        set text "$text$piece[6]"
        test $piece[4] = +; and _zs_mark L; and continue
        test $piece[3] != "$_zs_last" -a (string length -- $text) -eq $piece[5]; or return 1
        set -g _zs_job $piece[3]
        set -g _zs_last $piece[3]
        set -g _zs_command (printf %b $text | string collect)
        _zs_mark A "f;$text"
        return 0
    end
    set -g _zs_keys "$_zs_keys$line"
    return 1
end

# Bound to Ctrl-^.
function _zs_take
    test -z "$_zs_job"; or return
    _zs_read
    set -l taken $status
    # Keys cannot be replayed, so what a person typed meanwhile joins the draft as text.
    set -l keys (string replace -ra '\e\[[ -?]*[@-~]|[^\r[:^cntrl:]]' '' -- "$_zs_keys")
    test -z "$keys"; or commandline -i -- (printf %s $keys | tr \r \n | string collect -N)
    set -g _zs_keys
    if test $taken != 0
        _zs_mark R
        return
    end
    set -g _zs_point (commandline -C)
    set -g _zs_draft (commandline | string collect)
    commandline -r -- "$_zs_command"
    # eval reports a command that is unfinished or malformed, where fish would ask for more.
    test (string length -- "$_zs_command") -le 20000; and commandline --is-valid
    or commandline -r 'eval $_zs_command'
    _zs_lend cat @PAGERS@
    for name in @OWN_PAGERS@
        set -q $name; and _zs_lend cat $name
    end
    _zs_lend $_zs_job ZMXSESSION_JOB
    set -g _zs_history $fish_history
    set -g fish_history ''
    _zs_hook
    commandline -f execute
end

function _zs_reset
    set -q _zs_history; or return
    set -q _zs_history[1]; and set -g fish_history $_zs_history; or set -eg fish_history
    set -e _zs_history
end

function _zs_end --on-event fish_postexec
    _zs_mark P $status
    _zs_reset
    string join \n -- $_zs_undo | source
    set -g _zs_undo
    set -g _zs_job
    test -n "$_zs_draft"; or return
    commandline -r -- $_zs_draft
    commandline -C $_zs_point
    set -g _zs_draft
end

function _zs_ready --on-event fish_prompt
    test -z "$_zs_job"; or _zs_end
    for mode in default insert visual replace replace_one
        bind -M $mode $_zs_key _zs_take
    end
    # The set-up line stays in the history until the next line, so a blank one is entered.
    set -e _zs_new; and commandline -f execute; and return
    _zs_mark R
end

# Handlers run in the order of their definition, and ours must be last before a command.
function _zs_hook
    function _zs_begin --on-event fish_preexec
        _zs_reset
        # fish hands the terminal over only later, and an answer's Enter may come at once.
        test -z "$_zs_job"; or stty icrnl </dev/tty
        _zs_mark S
    end
end

# A shell that a job started has inherited what was only lent to the job.
for _zs in @PAGERS@ @OWN_PAGERS@
    set -q ZMXSESSION_JOB; and test "$$_zs" = cat; and set -eg $_zs
end
set -eg x23 ZMXSESSION_JOB
set -g _zs_shell @SHELL@
set -g _zs_job
set -g _zs_new
set -g _zs_key \x1e
string match -q '3.*' $version; or set _zs_key ctrl-^
_zs_hook
# Defining the other handlers again makes ours the first after a command.
for _zs in (functions --handlers-type generic | string replace -rf '^fish_postexec (?!_zs_)' '')
    functions $_zs | source
end
true
