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


class _BlamingTheDocument:
    """A fault that one odd document sets off in a reader becomes a `DocumentError`, so that it
    stops no other. Our own errors and those of a broken installation pass as they are."""

    def __enter__(self) -> None:
        pass

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        is_from_data = isinstance(
            error, ValueError | LookupError | ArithmeticError | RecursionError
        )
        if is_from_data and not isinstance(error, NBStoreError):
            # The error's own text might quote the document.
            raise DocumentError(f"it cannot be read ({type(error).__name__})") from error


blaming_the_document = _BlamingTheDocument()


class blaming_position:
    """An error about one of the many values that a caller has passed says which."""

    def __init__(self, position: int) -> None:
        self._position = position

    def __enter__(self) -> None:
        pass

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        if isinstance(error, UsageError | DocumentError):
            raise type(error)(f"at position {self._position}: {error}") from None
