"""filter."""

import os
import sys
from typing import Any

import click

from nbstore.cli import options
from nbstore.cli.output import broken_installation, complain
from nbstore.errors import NBStoreError


@click.command("filter")
@options.method_option
@options.scoring_options
@options.store_options
def filter_command(**scoring: Any) -> None:
    """Copy one message from standard input, adding an X-NBStore header.

    It exits 0 for every verdict. If the store cannot be used, the message is copied unchanged
    and the exit code is 75, so that a mail server tries again.

    \b
    Example:
      nbstore filter < message.eml > stamped.eml
    """
    message, failure = sys.stdin.buffer.read(), None
    try:
        from nbstore.classifiers.classifier import Classifier
        from nbstore.stamp import filter_message

        message = filter_message(Classifier(options.open_store(), **scoring), message)
    except NBStoreError as error:
        failure = str(error)
    except ImportError as error:
        failure = broken_installation(error)
    try:
        unwritten = memoryview(message)
        while unwritten:
            unwritten = unwritten[os.write(sys.stdout.fileno(), unwritten) :]
    except OSError as error:
        failure = f"cannot write the message: {error.strerror}; deliver it again"
    if failure:
        complain(failure)
        raise click.exceptions.Exit(os.EX_TEMPFAIL)
