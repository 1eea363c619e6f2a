"""The environment that botmux gives a program: what it removes, refuses and sets."""

import json
import logging
import os
import re
from collections.abc import Mapping
from typing import Any

_log = logging.getLogger(__name__)

# Claude Code takes itself for a nested session when it sees these, and then saves no transcript.
_CLAUDE_MARKERS = "CLAUDECODE|CLAUDE_PID|CLAUDE_CODE_(CHILD_SESSION|SESSION_ID|ENTRYPOINT|EXECPATH)"
_TOOL_HOMES = "CLAUDE_CONFIG_DIR|CODEX_HOME"
_CREDENTIALS = "LARK_APP_ID|LARK_APP_SECRET|GITHUB_TOKEN|GH_TOKEN|BOTMUX_DASHBOARD_FEISHU_H5_.*"
# A worker that was started from inside another conversation must not pass that one's identity on.
_CONVERSATION = (
    "BOTMUX|__OWNER_OPEN_ID|IS_SANDBOX|CJADK_INTERACTIVE|CLAUDE_EFFORT|BOTMUX_("
    "SESSION_(ID|SCOPE)|CHAT_(ID|TYPE)|(ROOT_MESSAGE|TURN|OWNER_OPEN|ORIGIN_CHANNEL|LARK_APP)_ID|"
    "DISPATCH_ATTEMPT|SEND_RELAY|MCP_GATEWAY_(SOCKET|REQUIRED)|DAEMON_IPC_PORT|API_ONLY|"
    "READ_ISOLAT(ION|ED)|BRAND_LABEL|USAGE_DISPLAY|PI_INITIAL_PROMPT_FILE|READY_COMMAND|"
    "CODEX_APP_CONTROL_BOOTSTRAP|PM2_GRACEFUL_EXIT_CODE|"
    "WORKFLOW(_PTY_LOG_PATH|_RUN_ID|_NODE_ID)?|GOAL_.*|V3_GOAL)"
)
_CALLERS_TERMINAL = (
    "TMUX|TMUX_PANE|NO_COLOR|FORCE_COLOR|CLICOLOR(_FORCE)?|COLORTERM|TERMINFO|"
    "TERM_(PROGRAM|PROGRAM_VERSION|SESSION_ID)|(CODEX_)?CI|(GIT_|GH_)?PAGER"
)
_NOT_INHERITED = re.compile(
    f"{_CREDENTIALS}|{_CLAUDE_MARKERS}|{_TOOL_HOMES}|{_CONVERSATION}|{_CALLERS_TERMINAL}"
)
_RESERVED = re.compile(
    f"BOTMUX.*|LARK_APP_.*|{_CLAUDE_MARKERS}|{_TOOL_HOMES}|BOTS_CONFIG|__OWNER_OPEN_ID|"
    "SESSION_DATA_DIR|IS_SANDBOX|GROK_HOME|LARKSUITE_CLI_DATA_DIR|"
    "CLAUDE_CODE_RESUME_TOKEN_THRESHOLD|CJADK_INTERACTIVE"
)
_NAME = re.compile("[A-Za-z_][A-Za-z0-9_]*")
_WRITTEN_IN_FULL = 1e21  # JavaScript gives smaller whole numbers no exponent


def allowed_for_a_bot(env: Mapping[str, Any]) -> dict[str, str]:
    """A bot's `env` without the names that botmux reserves and the values that it ignores."""
    allowed = {
        name: _as_text(value)
        for name, value in env.items()
        if _NAME.fullmatch(name)
        and not _RESERVED.fullmatch(name)
        and isinstance(value, str | int | float)
    }
    # A malformed name may be a value that was put in the wrong place, so it is not logged.
    if dropped := list(filter(_NAME.fullmatch, env.keys() - allowed.keys())):
        _log.debug("dropped from a bot's env, as botmux does: %s", sorted(dropped))
    return allowed


def inherited(dotenv: Mapping[str, str]) -> dict[str, str | None]:
    """How to change this process's environment: `dotenv` fills it up, and None removes."""
    changes: dict[str, str | None] = {
        name: value for name, value in dotenv.items() if name not in os.environ
    }
    changes |= dict.fromkeys(filter(_NOT_INHERITED.fullmatch, [*os.environ, *dotenv]))
    return changes | {"TERM": "xterm-256color"}


def _as_text(value: str | float) -> str:
    if isinstance(value, float) and value.is_integer() and abs(value) < _WRITTEN_IN_FULL:
        value = int(value)
    return value if isinstance(value, str) else json.dumps(value)
