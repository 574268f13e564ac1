"""A model's own row, with its categories and their totals."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import orjson
from sqlalchemy import bindparam, select

from nbstore.errors import NotFoundError, StoreError, UsageError
from nbstore.ledger.sums import as_json
from nbstore.roles import Roles, roles_of
from nbstore.schema import categories, models
from nbstore.settings import Settings
from nbstore.storage.dialects import Dialect
from nbstore.storage.transaction import Transaction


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

    @property
    def version(self) -> tuple[int, int]:
        return self.id, self.generation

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
        return roles_of([category.name for category in self.categories], self.settings.folders)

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


def _model_version(_: Dialect) -> Any:
    return select(models.c.id, models.c.generation).where(models.c.name == bindparam("name"))


def _model_with_categories(_: Dialect) -> Any:
    own = models.c["id", "generation", "vocabulary", "horizon", "settings"]
    return (
        select(*own, *categories.c[Category._fields])
        .join_from(models, categories, categories.c.model_id == models.c.id, isouter=True)
        .where(models.c.name == bindparam("name"))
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
        name: bindparam(f"new_{name}") for name in ("name", "settings", "horizon")
    }
    return (
        models.update()
        .where(models.c.id == bindparam("model"))
        .values(**changed, generation=models.c.generation + 1)
    )


def load(transaction: Transaction, name: str) -> Model:
    rows = transaction.rows(_model_with_categories, name=name)
    if not rows:
        return Model(name)
    model_id, generation, vocabulary, horizon, stored = rows[0][:5]
    try:
        settings = Settings(orjson.loads(stored))
    except (ValueError, TypeError):
        raise StoreError(
            f"the settings of model {name!r} are not a JSON object; correct them in nbstore_models"
        ) from None
    found = tuple(Category(*row[5:]) for row in rows if row[5] is not None)
    return Model(name, model_id, generation, vocabulary, horizon, settings, found)


def version(transaction: Transaction, name: str) -> tuple[int, int]:
    rows = transaction.rows(_model_version, name=name)
    return rows[0] if rows else Model(name).version


def create(transaction: Transaction, name: str) -> Model:
    transaction.run(_insert_model, name=name)
    return load(transaction, name)


def save(transaction: Transaction, model: Model) -> None:
    """Store a model's name, settings and horizon, as a new generation."""
    transaction.run(
        _update_model,
        model=model.id,
        new_name=model.name,
        new_settings=as_json(model.settings.stored),
        new_horizon=model.horizon,
    )


def configure(transaction: Transaction, model: Model, changes: Mapping[str, Any]) -> Settings:
    settings = model.settings.changed(changes)
    shaping = settings.features_unlike(model.settings)
    if shaping and model.categories:
        raise UsageError(
            f"{shaping} would not apply to the {model.documents:,} documents "
            f"already learned; set it on a new model and import them there"
        )
    save(transaction, model._replace(settings=settings))
    return settings
