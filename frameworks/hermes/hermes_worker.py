"""Hermes AI (the `hermes-ai` package, not Nous Research's agent): a new `Agent` for each case, with no tools."""

import os
from pathlib import Path

from serving import Case, serve  # isort: skip

import langdetect
import llama_index.core
from hermes.core import Agent
from llama_index.llms.openai import utils as openai_models

CONTEXT_TOKENS = 1_000_000  # so that Hermes never summarises or drops part of a prompt

# LlamaIndex ships the vocabularies that tiktoken would download.
os.environ["TIKTOKEN_CACHE_DIR"] = str(Path(llama_index.core.__file__).parent / "_static" / "tiktoken_cache")
langdetect.DetectorFactory.seed = 0  # Hermes picks keywords by the language, which is otherwise detected at random


async def answer(case: Case) -> str:
    os.environ["OPENAI_API_BASE"] = case.base_url
    # LlamaIndex refuses a model that is not on its list of OpenAI's.
    openai_models.ALL_AVAILABLE_MODELS[case.model] = openai_models.CHAT_MODELS[case.model] = CONTEXT_TOKENS
    agent = Agent(
        provider="openai",
        model=case.model,
        api_key=case.api_key,
        name="Assistant",
        description="Answers the question that it is given.",
        prompt=case.instructions,
        tools=[],
        max_chat_history_length=len(case.messages),
        token_limit=CONTEXT_TOKENS,
    )
    agent.llm.timeout = 3600
    result = await agent.execute(case.question, case.history)
    if isinstance(result, str):  # this is how Hermes reports a failure
        raise RuntimeError(result)
    return result.response.content or ""


serve(answer)
