"""Which model a request means, and which requests may change it."""

import os
import threading
from collections import OrderedDict
from collections.abc import Callable, Collection
from typing import TypeVar

from nbstore.classifiers.classifier import Classifier
from nbstore.documents.kinds import Mail
from nbstore.errors import NotFoundError, UsageError
from nbstore.names import checked, is_unexpected
from nbstore.roles import SPAM
from nbstore.spamd.protocol import Refusal
from nbstore.storage import Store, access_to, other_model

T = TypeVar("T")

# Each has a cache of up to 48 MB. Any other user's verdict costs one more query.
WARM_USERS = 4


class Models:
    """The store's own model, which is shared, and with `per_user` a model for each user.

    Learning for a user who has no model makes one while the store has fewer than `max_models`.
    """

    def __init__(
        self,
        store: Store,
        method: str | None,
        *,
        per_user: bool = False,
        max_models: int = 0,
        local_domains: Collection[str] = (),
    ) -> None:
        self.store, self.per_user = store, per_user
        self._method, self._max_models = method, max_models
        self._local_domains = {domain.lower().lstrip("@") for domain in local_domains}
        self._shared = Classifier(store, method)
        self._warm: OrderedDict[str, Classifier] = OrderedDict()
        self._warming, self._creating = threading.Lock(), threading.Lock()

    def name_for(self, user: str | None) -> str:
        if not (user and self.per_user):
            return self.store.model
        if self._local_domains:
            user = user.lower()
            local_part, _, domain = user.rpartition("@")
            # A user who happens to be called like the shared model must not train it.
            if domain in self._local_domains and local_part != self.store.model:
                user = local_part
        try:
            return checked("user", user)
        except UsageError as error:
            raise Refusal(str(error), os.EX_NOUSER) from None

    def ask(self, name: str, question: Callable[[Classifier], T]) -> tuple[str, T]:
        """The model that answered, and its answer. The shared one stands in for a missing one."""
        if name != self.store.model:
            classifier = self._warm.get(name) or Classifier(
                other_model(self.store, name), self._method
            )
            try:
                answer = question(classifier)
            except NotFoundError:
                pass
            else:
                self._keep_warm(name, classifier)
                return name, answer
        return self.store.model, question(self._shared)

    def learn(self, name: str, mail: Mail, role: str) -> None:
        """`role` is ham or spam, whatever the model calls them."""
        store = other_model(self.store, name)
        try:
            model = access_to(store).model()
        except NotFoundError:
            self._create(name)
            model = access_to(store).model()
        category = model.roles.spam if role == SPAM else model.roles.ham
        known = model.with_base().category_names.values()
        if is_unexpected(category, known):
            raise Refusal(
                f"the model has no category {category!r}; add it with `nbstore learn --new`",
                os.EX_DATAERR,
            )
        store.learn(mail, category)

    def forget(self, name: str, mail: Mail) -> bool:
        try:
            return other_model(self.store, name).forget(mail)
        except NotFoundError:
            return False

    def _keep_warm(self, name: str, classifier: Classifier) -> None:
        with self._warming:
            self._warm[name] = classifier
            self._warm.move_to_end(name)
            if len(self._warm) > WARM_USERS:
                self._warm.popitem(last=False)

    def _create(self, name: str) -> None:
        with self._creating:
            existing = self.store.models()
            if name in existing:
                return
            if len(existing) >= self._max_models:
                raise Refusal(
                    f"there is no model {name!r}; make it with `nbstore config --new`, "
                    "or raise --max-models",
                    os.EX_NOUSER,
                )
            # Without a base, a user's first correction would end all sure verdicts.
            base = self.store.model if self.store.model in existing else None
            other_model(self.store, name, create=True).configure(base=base)
