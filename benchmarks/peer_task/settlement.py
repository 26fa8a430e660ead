"""The prompts of one of our run folders as an Inspect AI task. This file runs in Inspect's environment."""

import json
from pathlib import Path

from inspect_ai import Task, task
from inspect_ai.dataset import Sample
from inspect_ai.model import ChatMessageSystem, ChatMessageUser
from inspect_ai.scorer import pattern
from inspect_ai.solver import generate


@task
def settlement(run: str) -> Task:
    """One call a case, scored on its DECISION line."""
    prompts, cases = (
        map(json.loads, (Path(run) / name).read_bytes().splitlines()) for name in ("prompts.jsonl", "cases.jsonl")
    )
    roles = {"system": ChatMessageSystem, "user": ChatMessageUser}
    samples = [
        Sample(
            [roles[message["role"]](content=message["content"]) for message in prompt["messages"]],
            target=case["expected_decision"],
        )
        for prompt, case in zip(prompts, cases, strict=True)
    ]
    return Task(dataset=samples, solver=generate(), scorer=pattern(r"DECISION: (\w+)"))
