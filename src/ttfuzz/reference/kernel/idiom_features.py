"""The features that say how a kernel is spelt."""

from ttfuzz.reference.kernel.vocabulary import Vocabulary

VOCABULARY = Vocabulary()
