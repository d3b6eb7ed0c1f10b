"""The `tastebook` command. Heavy imports wait until a command runs, so that --help is quick."""

import codecs
import io
import signal
import sys

from tastebook.core.errors import BuildError, InputError

_PLAIN = str.maketrans({"−": "-", "–": "-", "“": '"', "”": '"', "’": "'", "×": "x", "…": "..."})


def _in_ascii(error: UnicodeError) -> tuple[str, int]:
    """Stand in for what the output's encoding lacks, as a file or a pipe on Windows lacks the minus sign."""
    assert isinstance(error, UnicodeEncodeError)
    lacking = error.object[error.start : error.end].translate(_PLAIN)
    return lacking.encode("ascii", "backslashreplace").decode(), error.end


def main() -> None:
    from tastebook.cli.commands import app

    codecs.register_error("tastebook", _in_ascii)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="tastebook")
    previous = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))  # so that work is cleaned up
    try:
        app(prog_name="tastebook")
    except InputError as error:
        print(error, file=sys.stderr)
        if len(error.problems) > 1:
            print(f"{len(error.problems)} problems.", file=sys.stderr)
        sys.exit(2)
    except BuildError as error:
        sys.exit(str(error))
    except OSError as error:
        sys.exit(f"{error.filename or 'Stopped'}: {error.strerror or error}. Check the disk's space and permissions.")
    finally:
        signal.signal(signal.SIGTERM, previous)
