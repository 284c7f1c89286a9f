"""Runs the command line: in this process, in a child, or in a child on a terminal."""

import os
import select
import signal
import subprocess
import sys
from contextlib import contextmanager

from click.testing import CliRunner

from google_interactions_cli.group import cli

COMMAND = [sys.executable, "-m", "google_interactions_cli"]


def run(*arguments, input=None):
    return CliRunner().invoke(cli, list(map(str, arguments)), input=input, catch_exceptions=False)


@contextmanager
def started(*arguments, **streams):
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    # A test run in the background ignores Ctrl-C, and its children would too.
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    process = subprocess.Popen([*COMMAND, *arguments], **pipes | streams)
    signal.signal(signal.SIGINT, previous)
    with process:
        try:
            yield process
        finally:
            process.kill()


class Terminal:
    def __init__(self, process, handle):
        self.process, self._handle, self._unread = process, handle, b""

    def type(self, text):
        os.write(self._handle, text.encode())

    def read_until(self, text):
        while text.encode() not in self._unread:
            assert select.select([self._handle], [], [], 30)[0], self._unread
            self._unread += os.read(self._handle, 4096)
        before, _, self._unread = self._unread.partition(text.encode())
        return before.decode()


@contextmanager
def on_terminal(*arguments):
    ours, theirs = os.openpty()
    try:
        with started(*arguments, stdin=theirs, stdout=theirs, stderr=theirs) as process:
            yield Terminal(process, ours)
    finally:
        os.close(ours)
        os.close(theirs)
