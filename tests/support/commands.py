"""Calling the `ktui` command within the test's own process."""

import gc
import io
import os
import subprocess
import sys
from contextlib import chdir
from unittest import mock

import pytest

from ktui.cli.main import main
from ktui.language import current_language, set_language


def call_main(folder, arguments):
    """Return what `subprocess.run` would, for a command without input or a terminal."""
    argv = ["ktui", *map(os.fspath, arguments)]
    stdin, stdout, stderr = (_stream() for _ in range(3))
    language = current_language()
    try:
        with (
            chdir(folder),
            mock.patch.dict(os.environ),
            mock.patch.multiple(sys, argv=argv, stdin=stdin, stdout=stdout, stderr=stderr),
            # A command tunes the collector for a process that is about to end.
            mock.patch.multiple(gc, freeze=mock.DEFAULT, set_threshold=mock.DEFAULT),
            pytest.raises(SystemExit) as ending,
        ):
            main()
    finally:
        set_language(language)
    return subprocess.CompletedProcess(argv, ending.value.code, _text(stdout), _text(stderr))


def _stream():
    return io.TextIOWrapper(io.BytesIO(), encoding="utf-8", write_through=True)


def _text(stream):
    return stream.buffer.getvalue().decode()
