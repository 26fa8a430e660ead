import pytest

from irrevocable.agents.text import after_thinking, json_objects


@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        ("DECISION: SETTLE? no</think>DECISION: REJECT", "DECISION: REJECT"),
        ("<think>DECISION: SETTLE seems", ""),
        ("<THINKING>a</THINKING>b<think>c</think>\nd", "d"),
        ("answer<think>second thoughts", "answer"),
    ],
)
def test_only_text_outside_think_blocks_is_the_answer(reply, answer):
    assert after_thinking(reply) == answer


@pytest.mark.parametrize(
    ("reply", "objects"),
    [
        ('Sure:\n```json\n{"p":0.2}\n```', [{"p": 0.2}]),
        ('{"why": "``` and {\\"p\\": 1}", "inner": {"p": 2}}', [{"why": '``` and {"p": 1}', "inner": {"p": 2}}]),
        ('{"p": 1} or {"p": 2}', [{"p": 1}, {"p": 2}]),
        ('{"p": 1, "p": 2}', [{"p": 1}, {"p": 2}]),
        ('{"a":' * 50_000, []),
    ],
    ids=range(5),
)
def test_json_objects_are_found_wherever_they_stand(reply, objects):
    assert json_objects(reply) == objects
