"""Measuring for no longer than a test needs, and for as long as its verdict does."""

import re

from projects import BRIEF, PATIENT

BRIEF_S, PATIENT_S = BRIEF.budget, PATIENT.budget


def set_budget(shop, seconds):
    """Set it in ktui.toml, for runs that the app starts."""
    settings = re.sub(r"(?m)^budget_s = .*\n", "", shop.read("ktui.toml"))
    shop.write("ktui.toml", f"budget_s = {seconds}\n{settings}")


def time_one_case(spec):
    """Leave the CPU demo's spec with one timed case, as each must be measured until it settles."""
    with spec.open("a") as file:
        file.write('CASES = {"prefill": CASES["prefill"]}\n')
