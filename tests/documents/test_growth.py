"""The commands that read a whole log do work in proportion to its length."""

import sys
from collections import Counter

import pytest
from long_logs import COMMANDS, KINDS, long_log

from ktui.memory import store

FEW, MANY = 8, 48
# Below this, a function's share is that of a few special entries.
_WORTH_COUNTING = 1000


def lines_run(shop, arguments):
    """Count the lines that a command runs, by function. A search within a loop shows in these."""
    lines = Counter()

    def count(frame, *_):
        lines[frame.f_code] += 1
        return count

    store._parse.cache_clear()
    usual = sys.gettrace()
    sys.settrace(count)
    try:
        done = shop.ktui(*arguments)
    finally:
        sys.settrace(usual)
    assert done.returncode == 0, done.stderr
    return lines


@pytest.mark.parametrize("kind", KINDS)
def test_no_function_grows_faster_than_the_log(tmp_path, kind):
    short, long = (long_log(tmp_path / str(size), size, kind) for size in (FEW, MANY))
    for arguments in COMMANDS:
        few, many = lines_run(short, arguments), lines_run(long, arguments)
        grown = {
            code.co_qualname: (few[code], count)
            for code, count in many.items()
            if "/ktui/" in code.co_filename
            and count > max(_WORTH_COUNTING, 2.5 * MANY / FEW * few[code])
        }
        assert not grown, arguments
