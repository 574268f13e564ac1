"""The command line: arguments, printing and exit codes."""

import gc
import os
import signal
import sys
from importlib import import_module
from typing import NoReturn

import click

from nbstore.cli.options import store_options
from nbstore.cli.output import broken_installation, complain
from nbstore.errors import NBStoreError

# A command's module is imported only when it is run or listed.
_COMMANDS = {
    "import": "learn",
    "learn": "learn",
    "forget": "learn",
    "classify": "classify",
    "filter": "filter",
    "watch": "watch",
    "status": "status",
    "journal": "journal",
    "serve": "serve",
    "evaluate": "evaluate",
    "tune": "evaluate",
    "stats": "query",
    "top": "query",
    "trace": "query",
    "sql": "query",
    "config": "config",
    "category": "rename",
    "model": "rename",
    "check": "maintain",
    "expire": "maintain",
    "dump": "maintain",
    "load": "maintain",
    "upgrade": "maintain",
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        module = import_module(f"nbstore.cli.{_COMMANDS[cmd_name]}")
        command: click.Command = getattr(module, f"{cmd_name}_command")
        return command


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="nbstore-classifier", message="nbstore %(version)s")
@store_options
def nbstore() -> None:
    """Classify text and mail from counts kept in SQLite or Postgres.

    \b
    Example:
      nbstore import ham=mail/good spam=mail/junk
      nbstore classify --text "cheap pills"
    """


def main() -> NoReturn:
    # Importing and counting make many objects and no garbage; so does the interpreter's exit.
    gc.set_threshold(200_000)
    try:
        code = run(sys.argv[1:])
        signal.signal(signal.SIGINT, signal.SIG_IGN)
    except KeyboardInterrupt:  # a second one, while the first was being reported
        code = 130
    gc.freeze()
    sys.exit(code)


def run(arguments: list[str]) -> int:
    """Run a command line and return its exit code. Every error becomes one line."""
    try:
        code = nbstore.main(arguments, "nbstore", standalone_mode=False)
        sys.stdout.flush()
        return code or 0
    except click.exceptions.NoArgsIsHelpError as error:
        click.echo(error.format_message(), err=True)
        return os.EX_USAGE
    except click.ClickException as error:
        context = getattr(error, "ctx", None)
        where = context.command_path if context else "nbstore"
        complain(f"{' '.join(error.format_message().split()).rstrip('.')}; see `{where} --help`")
        return os.EX_USAGE
    except click.Abort:
        complain("interrupted")
        return 130
    except NBStoreError as error:
        complain(str(error))
        return error.exit_code
    except ImportError as error:
        complain(broken_installation(error))
        return os.EX_CONFIG
    except OSError as error:
        what = os.fsdecode(error.filename) if error.filename else "input or output failed"
        complain(f"{what}: {error.strerror or error}; check the path, permissions and free space")
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # or the exit would try to flush it again
        return os.EX_IOERR
    except Exception as error:
        if os.environ.get("NBSTORE_DEBUG"):
            raise
        complain(f"internal error ({error!r:.200}); NBSTORE_DEBUG=1 shows where")
        return os.EX_SOFTWARE
