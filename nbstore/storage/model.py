"""A model's own row, with its categories and their totals."""

from typing import Any, NamedTuple

import orjson
from sqlalchemy import bindparam, select, union_all

from nbstore.errors import NotFoundError, StoreError
from nbstore.ledger.sums import as_json
from nbstore.roles import Roles, roles_of
from nbstore.schema import categories, models
from nbstore.settings import BASE, Settings
from nbstore.storage.dialects import Dialect
from nbstore.storage.transaction import Row, Transaction

# A correction has to outweigh what a large base knows of the message's other features. So a model's
# own documents together count for an eighth of its base, and one of them for at most this many.
_SHARE_OF_BASE, _MOST_SCALE = 8, 300
Version = tuple[int, int, int | None]  # an id, its generation, and that of its base


class Category(NamedTuple):
    id: int
    name: str
    documents: int
    occurrences: int
    presences: int
    weight: int


class Model(NamedTuple):
    """A model as one snapshot shows it. One that has no row yet has the id 0."""

    name: str
    id: int = 0
    generation: int = 0
    vocabulary: int = 0
    horizon: int = 0
    settings: Settings = Settings()
    categories: tuple[Category, ...] = ()
    base: "Model | None" = None

    @property
    def version(self) -> Version:
        return self.id, self.generation, self.base.generation if self.base else None

    @property
    def scale(self) -> int:
        """How many of its base's documents each of its own counts for."""
        base_documents = self.base.documents if self.base else 0
        return max(1, min(_MOST_SCALE, base_documents // _SHARE_OF_BASE // (self.documents or 1)))

    def with_base(self) -> "Model":
        """What verdicts go by: the sum of this model and its base, if it has one.

        A category of both has the base's id. The vocabulary is an upper bound.
        """
        if self.base is None:
            return self
        summed, scale = {category.name: category for category in self.base.categories}, self.scale
        for own in self.categories:
            id, name, *totals = summed.get(own.name) or Category(own.id, own.name, 0, 0, 0, 0)
            summed[name] = Category(
                id, name, *(a + scale * b for a, b in zip(totals, own[2:], strict=True))
            )
        return self._replace(
            vocabulary=self.vocabulary + self.base.vocabulary,
            settings=self.settings.over(self.base.settings),
            categories=tuple(summed[name] for name in sorted(summed)),
        )

    @property
    def documents(self) -> int:
        return sum(category.documents for category in self.categories)

    @property
    def presences(self) -> int:
        return sum(category.presences for category in self.categories)

    @property
    def weight(self) -> int:
        return sum(category.weight for category in self.categories)

    @property
    def mean_weight(self) -> float:
        """What one document adds to the weight of one of its features, on average."""
        return (self.weight or 1) / (self.presences or 1)

    @property
    def category_names(self) -> dict[int, str]:
        return {category.id: category.name for category in self.categories}

    @property
    def roles(self) -> Roles:
        names, folders = [category.name for category in self.categories], self.settings.folders
        if self.base:
            names += [category.name for category in self.base.categories]
            folders = self.base.settings.folders | folders
        return roles_of(names, folders)

    def category(self, name: str) -> Category:
        for category in self.categories:
            if category.name == name:
                return category
        raise NotFoundError(f"there is no category {name!r}; `nbstore category list` shows them")

    def required(self) -> "Model":
        if not self.id:
            raise NotFoundError(
                f"there is no model {self.name!r} in this store; `nbstore model list` shows them"
            )
        return self


_BASES = models.alias("bases")


def _model_version(_: Dialect) -> Any:
    of_base = select(_BASES.c.generation).where(_BASES.c.id == models.c.base_id).scalar_subquery()
    return select(models.c.id, models.c.generation, of_base).where(
        models.c.name == bindparam("name")
    )


def _model_and_base(_: Dialect) -> Any:
    """A row for each category of either."""
    named = (
        select(_BASES.c.id, _BASES.c.base_id).where(_BASES.c.name == bindparam("name")).subquery()
    )
    both = union_all(select(named.c.id), select(named.c.base_id))
    own = models.c["name", "id", "generation", "vocabulary", "horizon", "settings"]
    return (
        select(*own, *categories.c[Category._fields])
        .join_from(models, categories, categories.c.model_id == models.c.id, isouter=True)
        .where(models.c.id.in_(both))
        .order_by(categories.c.name)
    )


def _insert_model(_: Dialect) -> Any:
    return (
        models.insert()
        .inline()
        .values(name=bindparam("name"), settings="{}", vocabulary=0, generation=0, horizon=0)
    )


def _update_model(_: Dialect) -> Any:
    changed: dict[str, Any] = {
        name: bindparam(f"new_{name}") for name in ("name", "settings", "horizon", "base_id")
    }
    return (
        models.update()
        .where(models.c.id == bindparam("model"))
        .values(**changed, generation=models.c.generation + 1)
    )


def load(transaction: Transaction, name: str) -> Model:
    rows = transaction.rows(_model_and_base, name=name)
    if not rows:
        return Model(name)
    model = _as_model([row for row in rows if row[0] == name])
    if of_base := [row for row in rows if row[0] != name]:
        base = _as_model(of_base)
        return model._replace(
            base=base, settings=Settings(model.settings.stored | {BASE: base.name})
        )
    return model


def _as_model(rows: list[Row]) -> Model:
    name, model_id, generation, vocabulary, horizon, stored = rows[0][:6]
    try:
        settings = Settings(orjson.loads(stored))
    except (ValueError, TypeError):
        raise StoreError(
            f"the settings of model {name!r} are not a JSON object; correct them in nbstore_models"
        ) from None
    found = tuple(Category(*row[6:]) for row in rows if row[6] is not None)
    return Model(name, model_id, generation, vocabulary, horizon, settings, found)


def version(transaction: Transaction, name: str) -> Version:
    rows = transaction.rows(_model_version, name=name)
    return rows[0] if rows else Model(name).version


def create(transaction: Transaction, name: str) -> Model:
    transaction.run(_insert_model, name=name)
    return load(transaction, name)


def save(transaction: Transaction, model: Model) -> None:
    """Store a model's name, settings, horizon and base, as a new generation."""
    transaction.run(
        _update_model,
        model=model.id,
        new_name=model.name,
        new_settings=as_json({k: v for k, v in model.settings.stored.items() if k != BASE}),
        new_base_id=model.base.id if model.base else None,
        new_horizon=model.horizon,
    )
