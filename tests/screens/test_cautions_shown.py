"""A caution shows on the run screen and in the decision form."""

from budgets import BRIEF_S, set_budget
from driving import driving
from threaded import runner_in_a_thread  # noqa: F401

SHARES_ITS_OUTPUT = """
    import torch

    kept = {}

    def scale(x):
        return torch.mul(x, 2, out=kept.setdefault(x.shape, torch.empty_like(x))).add_(1)
"""


async def test_a_caution_is_seen_before_the_decision(project):
    set_budget(project, BRIEF_S)
    project.commit()
    project.propose()
    project.write("kernel.py", SHARES_ITS_OUTPUT)
    async with driving(project.root, (80, 24)) as app:
        await app.finishes()
        await app.sees("! shared-output")
        await app.opens("DecisionForm", "d")
        assert "Cautions" in app.text
        assert "shared-output: Every call returns output" in app.text
