"""Tests that go to the same one of pytest's workers."""

import pytest

imports_torch = pytest.mark.xdist_group("torch")
"""For a test that loads the worker's code into its own process. It imports that code itself, as an
import at the top of its file would make each of pytest's workers load torch.
"""
