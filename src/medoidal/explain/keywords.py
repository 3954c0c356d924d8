"""Each cluster's keywords, by a class-based TF-IDF (after Grootendorst, 2022).

A word's frequency is the share of the cluster's texts that have it, less that of the other texts.
Its IDF is log(1 + the size of a mean cluster over the number of texts that have it). Both are near
zero for the words of grammar, so no language needs a list of them.
"""

import re
from collections.abc import Sequence

import numpy as np
from scipy import sparse

from medoidal._base.format_constants import STEM_LETTERS
from medoidal._base.types import Indices
from medoidal.distances.words import words_of
from medoidal.explain.traits import Contrast, Trait

MOST_KEYWORDS = 10
HEAD = 10_000  # characters of each text
LEAST_LIFT = 2.0  # how many times likelier a keyword is in its cluster than outside
_NUMBER = re.compile(r"\d+")


def keywords(texts: Sequence[str | None], contrast: Contrast) -> list[list[Trait]]:
    """The most telling first, and one for each stem."""
    groups = list(words_of((text and text[:HEAD] for text in texts), stems=False))
    keys = np.hstack([words.keys for words, _ in groups])
    _, firsts, columns, holders = np.unique(keys, True, True, True)
    bounds = np.append(0, np.hstack([np.diff(words.starts) for words, _ in groups]).cumsum())
    marked = sparse.csr_array((np.ones(len(keys)), columns, bounds), (len(texts), len(firsts) + 1))
    offsets = np.cumsum([0, *(len(plain) for _, plain in groups)])
    spans = np.vstack([of.spans + at for (of, _), at in zip(groups, offsets, strict=False)])[firsts]
    whole, sums = "".join(plain for _, plain in groups), contrast.summing @ marked
    totals, k = sums.sum(axis=0), len(contrast.members)
    lengths = spans[:, 1] - spans[:, 0]
    found: list[list[Trait]] = [[] for _ in range(k)]
    for cluster in contrast.clusters:
        own, mass = slice(*sums.indptr[cluster : cluster + 2]), contrast.masses[cluster]
        present: Indices = sums.indices[own]
        inside = (sums.data[own] / mass).clip(0, 1)
        outside = contrast.shares_outside(cluster, totals[present] - sums.data[own])
        scores = (inside - outside) * np.log1p(1 / (k * totals[present]))
        shared = holders[present] >= min(2, len(contrast.members[cluster]))
        stems: dict[str, Trait] = {}
        # Of words that always come together, as in a stock phrase, the longer says more.
        for at in np.lexsort((present, -lengths[present], -scores.round(9))):
            word = whole[slice(*spans[present[at]])]
            if (
                shared[at]
                and inside[at] >= LEAST_LIFT * outside[at]
                and not _NUMBER.fullmatch(word)
            ):
                shares = float(inside[at]), float(outside[at]), float(inside[at] - outside[at])
                stem = word[:STEM_LETTERS] if word.isalpha() else word
                stems.setdefault(stem, Trait(word, "contains", None, *shares))
            if len(stems) == MOST_KEYWORDS:
                break
        found[cluster] = list(stems.values())
    return found
