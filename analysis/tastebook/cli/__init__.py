"""The `tastebook` command. Heavy imports wait until a command runs, so that --help is quick."""

import sys

from tastebook.core.errors import BuildError, InputError


def main() -> None:
    from tastebook.cli.commands import app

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
