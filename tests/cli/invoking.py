"""Runs the command in this process, or in one of its own."""

import os
import subprocess
import sys
import warnings
from unittest import mock

from click.testing import CliRunner, Result

from pinnc.cli import commands

MAIN = "from pinnc.cli import main; main()"


def invoke(*words: object) -> Result:
    with mock.patch.dict(os.environ), warnings.catch_warnings():
        return CliRunner().invoke(commands, list(map(str, words)), prog_name="pinnc", catch_exceptions=False)


def launch(*words: object, code: str = MAIN, **options) -> subprocess.Popen:
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True} | options
    return subprocess.Popen([sys.executable, "-c", code, *map(str, words)], **options)
