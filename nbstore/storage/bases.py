"""Storing a model's settings, and the rules for one that stands on a base."""

from collections.abc import Mapping
from typing import Any

from sqlalchemy import bindparam, select

from nbstore.errors import UsageError
from nbstore.schema import models as model_rows
from nbstore.settings import BASE, FEATURE_DEFAULTS, Settings
from nbstore.storage import model as models
from nbstore.storage.dialects import Dialect
from nbstore.storage.model import Model
from nbstore.storage.transaction import Transaction


def _standing_on(_: Dialect) -> Any:
    standing = select(model_rows.c.name).where(model_rows.c.base_id == bindparam("model"))
    return standing.order_by(model_rows.c.name)


def require_no_base(transaction: Transaction, model: Model, so: str) -> None:
    if names := [name for (name,) in transaction.rows(_standing_on, model=model.id)]:
        more = f" and {len(names) - 1} more" if len(names) > 1 else ""
        raise UsageError(
            f"the model {model.name!r} is the base of {names[0]!r}{more}, so {so}; "
            "reset their setting `base` first"
        )


def configure(transaction: Transaction, model: Model, changes: Mapping[str, Any]) -> Settings:
    settings = model.settings.changed(changes)
    base = _base_for(transaction, model, settings[BASE])
    if base and not model.categories:
        inherited = {key: base.settings.stored.get(key) for key in FEATURE_DEFAULTS}
        settings = settings.changed({k: v for k, v in inherited.items() if k not in changes})
    if base and (unlike := settings.features_unlike(base.settings)):
        raise UsageError(f"the model and its base {base.name!r} must not differ in {unlike}")
    if shaping := settings.features_unlike(model.settings):
        if model.categories:
            raise UsageError(
                f"{shaping} would not apply to the {model.documents:,} documents "
                f"already learned; set it on a new model and import them there"
            )
        require_no_base(transaction, model, f"its {shaping} must stay")
    models.save(transaction, model._replace(settings=settings, base=base))
    return settings


def _base_for(transaction: Transaction, model: Model, name: str) -> Model | None:
    if not name or name == model.settings[BASE]:
        return model.base if name else None
    base = models.load(transaction, name).required()
    if base.base or base.id == model.id:
        raise UsageError(f"{name!r} cannot be a base, as a base has none itself; name another")
    require_no_base(transaction, model, "it can have none itself")
    return base
