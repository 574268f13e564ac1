"""category and model."""

import click

from nbstore.cli import options
from nbstore.cli.output import say, say_json, say_table


def _list(kind: str, sizes: dict[str, int], as_json: bool) -> None:
    if as_json:
        say_json([{kind: name, "documents": size} for name, size in sizes.items()])
    else:
        say_table([kind, "documents"], sizes.items())


@click.group("category")
@options.store_options
def category_command() -> None:
    """List, rename, merge or delete the model's categories.

    \b
    Example:
      nbstore category merge receipts invoices
    """


@category_command.command("list")
@options.json_option
@options.store_options
def list_categories(as_json: bool) -> None:
    """List the categories with their numbers of documents.

    \b
    Example:
      nbstore category list
    """
    _list("category", options.open_store().categories(), as_json)


@category_command.command("rename")
@click.argument("old")
@click.argument("new")
@options.store_options
def rename_category(old: str, new: str) -> None:
    """Rename a category. Its cut-offs and folders follow it.

    \b
    Example:
      nbstore category rename bills invoices
    """
    options.open_store().rename_category(old, new)
    say(f"renamed {old} to {new}")


@category_command.command("merge")
@click.argument("old")
@click.argument("into")
@options.store_options
def merge_category(old: str, into: str) -> None:
    """Move every document of OLD to INTO.

    \b
    Example:
      nbstore category merge receipts invoices
    """
    options.open_store().merge_category(old, into)
    say(f"merged {old} into {into}")


@category_command.command("delete")
@click.argument("name")
@options.yes_option
@options.store_options
def delete_category(name: str, yes: bool) -> None:
    """Delete a category and its documents. An import may learn them again.

    \b
    Example:
      nbstore category delete receipts --yes
    """
    store = options.open_store()
    if (size := store.categories().get(name)) is not None:
        options.confirm(f"Delete the category {name} and its {size} documents?", yes=yes)
    store.delete_category(name)
    say(f"deleted {name}")


@click.group("model")
@options.store_options
def model_command() -> None:
    """List, copy, rename or delete the store's models.

    \b
    Example:
      nbstore model copy default alice
    """


@model_command.command("list")
@options.json_option
@options.store_options
def list_models(as_json: bool) -> None:
    """List the models with their numbers of documents.

    \b
    Example:
      nbstore model list
    """
    _list("model", options.open_store().models(), as_json)


@model_command.command("copy")
@click.argument("old")
@click.argument("new")
@options.store_options
def copy_model(old: str, new: str) -> None:
    """Copy a model's counts, ledger, forgotten ids and settings.

    \b
    Example:
      nbstore model copy default alice
    """
    options.open_store().copy_model(old, new)
    say(f"copied {old} to {new}")


@model_command.command("rename")
@click.argument("old")
@click.argument("new")
@options.store_options
def rename_model(old: str, new: str) -> None:
    """Rename a model.

    \b
    Example:
      nbstore model rename alice bob
    """
    options.open_store().rename_model(old, new)
    say(f"renamed {old} to {new}")


@model_command.command("delete")
@click.argument("name")
@options.yes_option
@options.store_options
def delete_model(name: str, yes: bool) -> None:
    """Delete a model and all that it has learned.

    \b
    Example:
      nbstore model delete bob --yes
    """
    store = options.open_store()
    if (size := store.models().get(name)) is not None:
        options.confirm(f"Delete the model {name} and its {size} documents?", yes=yes)
    store.delete_model(name)
    say(f"deleted {name}")
