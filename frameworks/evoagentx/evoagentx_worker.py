"""EvoAgentX: a `CustomizeAgent` with no tools. Its loop asks again until the reply is inside `<answer>` tags."""

import os
import sys
from types import SimpleNamespace

from serving import Case, serve

os.environ |= {"LITELLM_LOCAL_MODEL_COST_MAP": "True", "ANONYMIZED_TELEMETRY": "false"}
# Retrieval is off, but importing the agents imports this, and with it gigabytes of PyTorch.
sys.modules["sentence_transformers"] = SimpleNamespace(SentenceTransformer=None)  # type: ignore[assignment]

from evoagentx.agents import CustomizeAgent  # noqa: E402
from evoagentx.models import OpenRouterConfig  # noqa: E402

MOST_STEPS = 3  # its own limit is 20 paid calls a case


def as_text(turn: dict[str, str]) -> str:
    """A labelled turn. A worked reply gets the tags, or it would teach the model to leave them out."""
    text = f"<answer>\n{turn['content']}\n</answer>" if turn["role"] == "assistant" else turn["content"]
    return f"[{turn['role']}]\n{text}"


async def answer(case: Case) -> str:
    agent = CustomizeAgent(
        name="Assistant",
        description="Answers the question that it is given.",
        system_prompt=case.instructions,
        prompt="{question}",
        inputs=[{"name": "question", "type": "string", "description": "The question."}],
        llm_config=OpenRouterConfig(
            model=case.model, openrouter_key=case.api_key, openrouter_base=case.base_url, output_response=False
        ),
        max_steps=MOST_STEPS,
    )
    turns = [as_text(turn) for turn in (*case.history, case.messages[-1])]
    question = "\n\n".join(turns) if case.history else case.question  # it takes one input
    message = await agent.async_execute(
        action_name=agent.customize_action_name, action_input_data={"question": question}
    )
    return message.content.content


serve(answer)
