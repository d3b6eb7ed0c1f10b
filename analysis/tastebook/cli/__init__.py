"""The `tastebook` command.

`main` runs the commands in `commands.py`, and turns errors into a message and an exit status:
2 for bad input, and 1 for a build that failed.
"""

import codecs
import io
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from tastebook.core.errors import BuildError, InputError

_ASCII_LOOKALIKES = str.maketrans(
    {"−": "-", "–": "-", "“": '"', "”": '"', "’": "'", "×": "x", "…": "..."}
)


def _in_ascii(error: UnicodeError) -> tuple[str, int]:
    """Return ASCII for characters that the output cannot encode, and the position to go on from.

    This is a `codecs` error handler. A file or a pipe on Windows has no minus sign, for example.
    """
    assert isinstance(error, UnicodeEncodeError)
    lacking = error.object[error.start : error.end].translate(_ASCII_LOOKALIKES)
    return lacking.encode("ascii", "backslashreplace").decode(), error.end


@contextmanager
def _sigterm_as_ctrl_c() -> Iterator[None]:
    """Let SIGTERM, which a job scheduler sends, stop a command as Ctrl-C does, with status 143.

    It raises KeyboardInterrupt, since a SystemExit inside a user's model counts as its failure.
    """
    status = 128 + signal.SIGTERM
    main_process = os.getpid()
    terminated = False

    def interrupt(_number: int, _frame: object) -> None:
        nonlocal terminated
        if os.getpid() != main_process:
            # A model's forked workers inherit this handler, and their pool ends them with SIGTERM.
            sys.exit(status)
        terminated = True
        raise KeyboardInterrupt

    previous = signal.signal(signal.SIGTERM, interrupt)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, previous)
        if terminated:
            sys.exit(status)


def main() -> None:
    """Run the command that `sys.argv` names."""
    from tastebook.cli.commands import app

    codecs.register_error("tastebook", _in_ascii)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="tastebook")
    try:
        with _sigterm_as_ctrl_c():
            app(prog_name="tastebook")
    except InputError as error:
        print(error, file=sys.stderr)
        if len(error.problems) > 1:
            print(f"{len(error.problems)} problems.", file=sys.stderr)
        sys.exit(2)
    except BuildError as error:
        sys.exit(str(error))
    except OSError as error:
        where = error.filename or "Stopped"
        reason = error.strerror or error
        sys.exit(f"{where}: {reason}. Check the disk's space and permissions.")
