"""What the shell's marks say now, to one handle."""

import enum


class Stage(enum.Enum):
    UNKNOWN = "no shell has printed a mark"
    PROMPTING = "a command has ended, and the prompt is still to come"
    READY = "the shell is at its first prompt"
    CONTINUING = "the shell is asking for the rest of somebody's command"
    LISTENING = "the shell is reading a job, or its set-up script"
    JOB = "a job is running"
    BUSY = "somebody else's line was entered, so anything may be in front"
