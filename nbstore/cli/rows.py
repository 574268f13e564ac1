"""The options for reading rows, and the tables that a command line names."""

from functools import wraps
from typing import TYPE_CHECKING, Any

import click

from nbstore.cli import options
from nbstore.errors import UsageError

if TYPE_CHECKING:
    from nbstore.sources.rows import Table

_OPTIONS = (
    click.option("--source", metavar="PATH|URL", help="Run --query here, not on the store."),
    click.option("--query", metavar="SELECT", help="Read the rows of this query."),
    click.option("--id-prefix", default="", metavar="TEXT", help="Put this before each row's id."),
    click.option("--id-column", metavar="NAME", help="[default: id, if there is one]"),
    click.option("--category-column", metavar="NAME", help="[default: category or label]"),
    click.option(
        "--text-column", multiple=True, metavar="NAME", help="May be repeated.  [default: text]"
    ),
)


class RowOptions:
    def __init__(self, given: dict[str, Any]) -> None:
        from nbstore.sources.rows import Columns

        names = "text_column", "category_column", "id_column", "id_prefix"
        self.columns = Columns(*map(given.pop, names))
        self.query, self._source = given.pop("query"), given.pop("source")
        if self._source and not self.query:
            raise UsageError("--source is where a query runs; add --query")

    def table(self, path: str) -> "Table | None":
        """The table at this path, if it is one. It lasts until the command ends."""
        from nbstore.sources import finding, rows

        if not rows.is_table(path, self.columns):
            return None
        finding.require(path)
        return click.get_current_context().with_resource(rows.table_at(path, self.columns))

    def queried(self) -> list["Table"]:
        if not self.query:
            return []
        from nbstore.sources.rows import table_of
        from nbstore.storage import queried

        with queried(self._source or options.store_target(), self.query) as (name, rows):
            table = table_of(rows, self.query, f"{name}: " if self._source else "", self.columns)
            return [click.get_current_context().with_resource(table)]


def row_options(command: options.F) -> options.F:
    """The command gets them together, as `rows`."""

    @wraps(command)
    def with_rows(**given: Any) -> Any:
        return command(rows=RowOptions(given), **given)

    decorated: Any = with_rows
    for option in _OPTIONS:
        decorated = option(decorated)
    return decorated  # type: ignore[no-any-return]
