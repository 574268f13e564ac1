"""Every error nbstore raises on purpose. Each message names the cause and the cure."""

import os


class NBStoreError(Exception):
    """The base class. `exit_code` is the sysexits code a command ends with."""

    exit_code: int = os.EX_SOFTWARE


class UsageError(NBStoreError, ValueError):
    """An argument, name or setting that cannot be used."""

    exit_code = os.EX_USAGE


class DocumentError(NBStoreError, ValueError):
    """A document or dump that is damaged or past a limit."""

    exit_code = os.EX_DATAERR


class NotFoundError(NBStoreError, LookupError):
    """A path, store, model, category or document that is not there."""

    exit_code = os.EX_NOINPUT


class StoreError(NBStoreError):
    """A store that cannot be used as it is: damaged, read-only, or of another version."""

    exit_code = os.EX_CONFIG


class StoreUnavailableError(StoreError):
    """A store that is out of reach for now: locked, out of space, or its server is down."""

    exit_code = os.EX_TEMPFAIL
