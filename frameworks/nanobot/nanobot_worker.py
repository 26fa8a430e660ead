"""Nanobot: its agent loop, in a new workspace, with every tool unregistered."""

import json
import os

from serving import Case, serve

os.environ |= {"NANOBOT_STREAM_IDLE_TIMEOUT_S": "3600", "NANOBOT_OPENAI_COMPAT_TIMEOUT_S": "3600"}

import tiktoken
from nanobot.nanobot import Nanobot


def no_vocabulary(name: str) -> None:
    raise OSError(f"{name} would be downloaded")  # Nanobot then sizes its context by an estimate


async def answer(case: Case) -> str:
    workspace = case.folder / "workspace"
    workspace.mkdir()
    if case.instructions:
        (workspace / "AGENTS.md").write_text(case.instructions)  # Nanobot's place for standing instructions
    config = {
        "agents": {"defaults": {"workspace": str(workspace), "model": case.model, "provider": "custom"}},
        "providers": {"custom": {"api_key": case.api_key, "api_base": case.base_url}},
        "tools": {name: {"enable": False} for name in ("web", "exec", "file", "cli_apps", "my")},
    }
    (case.folder / "config.json").write_text(json.dumps(config))
    async with Nanobot.from_config(case.folder / "config.json") as bot:
        for name in list(bot._loop.tools.tool_names):  # no setting removes the tools that read other sessions
            bot._loop.tools.unregister(name)
        await bot.sessions.ingest("sdk:case", case.history)
        result = await bot.run(case.question, session_key="sdk:case", ephemeral=True)
    if result.error:
        raise RuntimeError(result.error)
    return result.content


tiktoken.get_encoding = no_vocabulary
serve(answer)
