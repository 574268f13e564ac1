"""After any sequence of changes, the views equal a recount in plain Python."""

import io
import itertools

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test

from nbstore import Store
from tests.support import recount, views

ids = st.sampled_from("uvwxyz")
categories = st.sampled_from(["a", "b", "ç"])
bags = st.lists(st.sampled_from(["p", "q", "r", "s", "字", "P"]), max_size=6)


def test_the_views_equal_a_recount(db):
    numbers = itertools.count()

    class Machine(RuleBasedStateMachine):
        def __init__(self):
            super().__init__()
            self.store = Store(db, f"model{next(numbers)}")
            self.truth = {}

        def teardown(self):
            self.store.close()

        @rule(batch=st.lists(st.tuples(bags, categories, ids), min_size=1, max_size=5))
        def learn(self, batch):
            self.store.learn_many(batch)
            self.truth |= {id: (bag, category) for bag, category, id in batch}

        @rule(bag=bags, category=categories)
        def learn_without_an_id(self, bag, category):
            self.truth[self.store.learn(bag, category)] = bag, category

        @rule(id=ids, category=categories)
        def relabel(self, id, category):
            if id in self.truth:
                self.learn([(self.truth[id][0], category, id)])

        @rule(id=ids)
        def forget(self, id):
            assert self.store.forget(id=id) == (self.truth.pop(id, None) is not None)

        @rule()
        def reopen(self):
            self.store.close()
            self.store = Store(db, self.store.model)

        @rule(old=categories, into=categories)
        def merge_or_delete_a_category(self, old, into):
            if not {old, into} <= self.store.categories().keys():
                return
            if old == into:
                self.store.delete_category(old)
                self.truth = {id: pair for id, pair in self.truth.items() if pair[1] != old}
            else:
                self.store.merge_category(old, into)
                self.truth = {id: (b, into if c == old else c) for id, (b, c) in self.truth.items()}

        @rule()
        def move_to_a_new_model_by_dump(self):
            dump = io.BytesIO()
            self.store.dump(dump)
            self.store.close()
            self.store = Store(db, f"model{next(numbers)}")
            self.store.load(dump.getvalue().splitlines())

        @invariant()
        def counts_are_the_sum_of_the_documents(self):
            expected = recount(self.truth.values())
            assert views(self.store) == expected
            assert self.store.stats().features == len({feature for feature, _ in expected[0]})
            assert self.store.check().ok

    run_state_machine_as_test(Machine, settings=settings(max_examples=25, stateful_step_count=20))
