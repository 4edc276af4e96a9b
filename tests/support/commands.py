"""Running the command line."""

import io
import json
import sys
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from unittest import mock

from attestmem.cli import main
from support.standin import StandInModels


@dataclass
class Ran:
    code: int
    out: str
    err: str

    def json(self):
        assert self.code == 0, self.err
        return json.loads(self.out)


def run(*arguments, models=None):
    """Run `attestmem` in this process, with the stand-in models unless others are given."""
    out, err = io.StringIO(), io.StringIO()
    with (
        mock.patch.object(sys, "argv", ["attestmem", *map(str, arguments)]),
        mock.patch("attestmem.runtime.lifetime.Models", lambda *_: models or StandInModels()),
        redirect_stdout(out),
        redirect_stderr(err),
    ):
        try:
            main()
        except SystemExit as exit:
            return Ran(exit.code or 0, out.getvalue(), err.getvalue())
    return Ran(0, out.getvalue(), err.getvalue())
