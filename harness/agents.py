"""Real coding agents, each set up to talk to a mock model and to nothing else.

Each function writes the agent's settings into an empty home, and returns its command line and the
variables that it needs.
"""

import json
import os

_KEY = "dummy-key-for-the-mock-model"


def _write(path, settings):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(settings if isinstance(settings, str) else json.dumps(settings))


def _codex(home, url):
    _write(
        home / ".codex/config.toml",
        f"""
        model = "mock"
        model_provider = "mock"
        check_for_update_on_startup = false
        analytics.enabled = false
        feedback.enabled = false
        projects.{json.dumps(str(home / "work"))}.trust_level = "trusted"
        [model_providers.mock]
        name = "mock"
        base_url = "{url}/v1"
        env_key = "MOCK_KEY"
        """,
    )
    return ["codex", "--no-daemon"], {"MOCK_KEY": _KEY}


def _claude(home, url):
    _write(
        home / ".claude.json",
        {
            "hasCompletedOnboarding": True,
            "customApiKeyResponses": {"approved": [_KEY[-20:]]},
            "projects": {str(home / "work"): {"hasTrustDialogAccepted": True}},
        },
    )
    return ["claude"], {
        "ANTHROPIC_API_KEY": _KEY,
        "ANTHROPIC_BASE_URL": url,
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "DISABLE_AUTOUPDATER": "1",
        "DISABLE_TELEMETRY": "1",
    }


def _gemini(home, url):
    _write(
        home / ".gemini/settings.json",
        {
            "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
            "privacy": {"usageStatisticsEnabled": False},
            "telemetry": {"enabled": False},
            "security": {
                "auth": {"selectedType": "gemini-api-key"},
                "folderTrust": {"enabled": False},
            },
        },
    )
    return ["gemini", "--model", "mock"], {"GEMINI_API_KEY": _KEY, "GOOGLE_GEMINI_BASE_URL": url}


def _opencode(home, url):
    _write(
        home / ".config/opencode/opencode.json",
        {
            "autoupdate": False,
            "share": "disabled",
            "model": "anthropic/mock",
            "small_model": "anthropic/mock",
            "enabled_providers": ["anthropic"],
            "provider": {
                "anthropic": {
                    "options": {"baseURL": f"{url}/v1", "apiKey": _KEY},
                    "models": {"mock": {}},
                }
            },
        },
    )
    off = ("AUTOUPDATE", "MODELS_FETCH", "DEFAULT_PLUGINS", "LSP_DOWNLOAD")
    return ["opencode"], {f"OPENCODE_DISABLE_{name}": "1" for name in off}


#: By botmux's name for each.
AGENTS = {"codex": _codex, "claude-code": _claude, "gemini": _gemini, "opencode": _opencode}


def prepare(agent, home, url):
    """The arguments of `Session.create` for an agent whose only endpoint and proxy is `url`."""
    (home / "work").mkdir(parents=True)
    argv, env = AGENTS[agent](home, url)
    for name in ("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY"):
        env[name] = env[name.lower()] = url
    env |= {"NO_PROXY": "127.0.0.1", "no_proxy": "127.0.0.1", "DO_NOT_TRACK": "1"}
    env |= {"HOME": str(home), "TMPDIR": str(home), "PATH": os.environ["PATH"], "LANG": "C.UTF-8"}
    return {"argv": argv, "env": env, "cwd": home / "work"}
