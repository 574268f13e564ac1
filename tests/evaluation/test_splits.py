from collections import Counter
from itertools import chain

from nbstore.evaluation import splits
from nbstore.evaluation.trials import Example

EXAMPLES = [
    Example(f"{category}{n}", category, f"{category}{n}", n, None)
    for category, count in (("ham", 90), ("spam", 30))
    for n in range(count)
]
CHOICES = [
    lambda examples, seed: splits.held_out(examples, 1 / 3, seed),
    lambda examples, seed: splits.folds(examples, 3, seed)[0],
    lambda examples, seed: splits.sample(examples, 40, seed),
]


def test_a_choice_is_stratified_and_follows_the_seed_but_not_the_order():
    for choose in CHOICES:
        chosen = choose(EXAMPLES, 0)
        assert Counter(each.category for each in chosen) == {"ham": 30, "spam": 10}
        assert chosen == choose(EXAMPLES[::-1], 0)
        assert set(chosen) != set(choose(EXAMPLES, 1))


def test_a_sample_is_independent_of_the_split_with_the_same_seed():
    sampled, held = splits.sample(EXAMPLES, 40, 0), splits.held_out(EXAMPLES, 1 / 3, 0)
    assert len(set(sampled) - set(held)) >= 20


def test_each_document_is_in_one_fold():
    folds = splits.folds(EXAMPLES, 7, 0)
    assert sorted(chain(*folds)) == sorted(EXAMPLES)
    assert {len(fold) for fold in folds} == {17, 18}


def test_twins_stay_together_even_under_two_labels():
    examples = [each._replace(twin=str(each.received)) for each in EXAMPLES]
    examples.append(Example("spam30", "spam", "spam30", 0, None))
    examples += [Example(f"x{n}", "spam", f"x{n}", 0, None) for n in range(3)]
    for choose in CHOICES[:2]:
        held = choose(examples, 0)
        rest = set(examples) - set(held)
        assert not {each.twin for each in held} & {each.twin for each in rest}


def test_every_category_keeps_a_document_to_learn_from():
    examples = [*EXAMPLES, Example("one", "lonely", "one", 0, None)]
    rest = set(examples) - set(splits.held_out(examples, 0.999, 0))
    assert sorted(each.category for each in rest) == ["ham", "lonely", "spam"]


def test_the_newest_of_each_category_are_held_out():
    held = {each.id for each in splits.newest(EXAMPLES, 1 / 30, 0)}
    assert held == {"ham87", "ham88", "ham89", "spam29"}
