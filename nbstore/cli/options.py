"""Options that several commands share, and finding the store that they mean."""

import os
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, TypeVar

import click

from nbstore.errors import NotFoundError, StoreError, UsageError
from nbstore.methods import METHODS

if TYPE_CHECKING:
    from nbstore.storage import Store

F = TypeVar("F", bound=Callable[..., Any])


def _remember(context: click.Context, option: click.Parameter, value: str | None) -> None:
    if value is not None:
        context.meta[f"nbstore.{option.name}"] = value


def store_options(command: F) -> F:
    """--db and --model, which may stand before or after a command's name."""
    for name, metavar, text in (
        ("--model", "NAME", "The model in the store.  [env: NBSTORE_MODEL]"),
        ("--db", "PATH|URL", "A SQLite file or a postgresql:// URL.  [env: NBSTORE_DB]"),
    ):
        option = click.option(
            name, metavar=metavar, help=text, expose_value=False, callback=_remember
        )
        command = option(command)
    return command


json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
all_models_option = click.option("--all-models", is_flag=True, help="Do this for every model.")
yes_option = click.option("--yes", is_flag=True, help="Do not ask first.")
method_option = click.option(
    "--method", type=click.Choice(METHODS), help="Use this method, not the model's own."
)
workers_option = click.option(
    "--workers",
    type=click.IntRange(1, 64),
    metavar="N",
    help="Processes that read.  [default: one a core, up to 4]",
)


def scoring_options(command: F) -> F:
    """Options that override a model's stored scoring settings for one run."""
    for option in (
        click.option("--assumed", type=float, help="The probability assumed of a new feature."),
        click.option("--strength", type=float, help="The weight of that assumption."),
        click.option("--min-count", type=int, help="Ignore features with fewer occurrences."),
        click.option("--prior", metavar="learned|uniform", help="The prior of each category."),
        click.option("--alpha", type=float, help="Additive smoothing."),
    ):
        command = option(command)
    return command


def config_path() -> str:
    import platformdirs

    return os.path.join(platformdirs.user_config_dir("nbstore"), "config.toml")


def config_file() -> dict[str, Any]:
    """The user's config file, or nothing if there is none."""
    meta = click.get_current_context().meta
    if "nbstore.config" not in meta:
        meta["nbstore.config"] = _read_config(config_path())
    config: dict[str, Any] = meta["nbstore.config"]
    return config


def _read_config(path: str) -> dict[str, Any]:
    if not os.path.exists(path):
        return {}
    import tomllib

    try:
        with open(path, encoding="utf-8-sig") as file:
            config = tomllib.loads(file.read())
    except (OSError, ValueError) as error:
        raise StoreError(f"cannot read {path}: {error}; correct it, as TOML in UTF-8") from None
    for key, value in config.items():
        if key not in ("db", "model", "accounts") or (key != "accounts" and type(value) is not str):
            raise StoreError(
                f'{path} has a wrong {key!r}; use db = "...", model = "..." or [[accounts]]'
            )
    if "db" in config and "://" not in config["db"]:  # a relative path starts beside the file
        config["db"] = os.path.join(os.path.dirname(path), os.path.expanduser(config["db"]))
    return config


def _chosen(name: str) -> str | None:
    given: str | None = click.get_current_context().meta.get(f"nbstore.{name}")
    if given is not None:
        return given
    return os.environ.get(f"NBSTORE_{name.upper()}") or config_file().get(name)


def store_target(*, create: bool = False) -> str:
    if (chosen := _chosen("db")) is not None:
        return chosen
    return data_path("store.db", create=create)


def data_path(name: str, *, create: bool) -> str:
    """A file's path in the user's data folder, which `create` makes if need be."""
    import platformdirs

    folder = platformdirs.user_data_dir("nbstore")
    if create:
        os.makedirs(folder, mode=0o700, exist_ok=True)
    return os.path.join(folder, name)


def model_name() -> str:
    chosen = _chosen("model")
    return "default" if chosen is None else chosen


def is_model_named() -> bool:
    """Whether the user has chosen the model for this command, rather than for all."""
    return "nbstore.model" in click.get_current_context().meta or bool(
        os.environ.get("NBSTORE_MODEL")
    )


def is_new_file(target: str) -> bool:
    """A guess, made without SQLAlchemy, that the store is a file that does not exist yet."""
    path = target.removeprefix("sqlite:///")
    return "://" not in path and not os.path.exists(os.path.expanduser(path))


def open_store(*, create: bool = False) -> "Store":
    """The store that the command line means, closed when the command ends."""
    from nbstore.storage import Store

    store = Store(store_target(create=create), model_name(), create=create)
    return click.get_current_context().with_resource(store)


def each_model(all_models: bool) -> dict[str, "Store"]:
    """The model that the command line means, or every one, by name."""
    from nbstore.storage import other_model

    store = open_store()
    return {
        name: other_model(store, name) for name in (store.models() if all_models else [store.model])
    }


def open_store_or_empty() -> "Store":
    """The store if it and the model exist, and else an empty one in memory."""
    from nbstore.storage import Store

    try:
        store = open_store()
        store.stats()
    except NotFoundError:
        return click.get_current_context().with_resource(Store(":memory:"))
    return store


def roots_and_named(sources: Iterable[str]) -> tuple[list[str], list[tuple[str, str]]]:
    """Arguments of the forms ROOT and CATEGORY=PATH, told apart."""
    roots, named = [], []
    for source in sources:
        category, equals, path = source.partition("=")
        if equals and not os.path.exists(source):
            named.append((category, os.path.expanduser(path)))
        else:
            roots.append(source)
    return roots, named


def confirm(question: str, *, yes: bool) -> None:
    from nbstore.cli.output import printable

    try:
        agreed = yes or click.confirm(printable(question), err=True)
    except click.Abort:
        agreed = False
    if not agreed:
        raise UsageError("nothing was deleted; answer y, or pass --yes")
