import random

import pytest


@pytest.fixture
def overlapping():
    """Makes seeded (features, category, id) whose categories are alike enough for some errors."""

    def make(count, categories=("ham", "spam"), seed=0, telling=0.3):
        chance = random.Random(seed)
        documents = []
        for number in range(count):
            category = categories[number % len(categories)]
            features = [f"rare{chance.randrange(count)}" for _ in range(2)]
            for _ in range(chance.randint(8, 20)):
                owner = category if chance.random() < telling else chance.choice(categories)
                features.append(f"{owner}{chance.randrange(30)}")
            documents.append((features, category, f"{seed}-{number:05}"))
        return documents

    return make
