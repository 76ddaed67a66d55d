"""The toy target, with every sequence of different words as its small programs."""

from itertools import permutations

from toy_target import WORDS, ToyTarget


def programs(size):
    return [each for length in range(1, size + 1) for each in permutations(WORDS, length)]


class SmallToy(ToyTarget):
    small_sizes = range(1, 3)

    def count_small(self, size):
        return len(programs(size))

    def small(self, size, number):
        return programs(size)[number]
