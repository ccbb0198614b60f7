"""Visits each component from its best copy down. A document is dropped only if it is close to one that is kept."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from corpusmill.core.text.buffers import Hashes, Positions
from corpusmill.core.text.jit import inline, kernel
from corpusmill.core.text.words import combine
from corpusmill.dedup.arrays import Sketches
from corpusmill.dedup.bins import Bins, compare_bins
from corpusmill.dedup.ranking import GENERIC_COPIES, REWRITTEN, SHARED, SHORTENED

STAYS, URL, EXACT, NEAR = -1, 0, 1, 2  # from 0 in the order of `REASONS`

# A crowded bucket holds documents that share boilerplate and are not copies; searching all of it would take quadratic
# time. A true copy shares other bands as well.
MAX_COMPARED = 64
MAX_CHECKED = 16  # of those compared by their sketches, the closest are checked by their bins or shingles

Links = NDArray[np.int32]


class Candidates(NamedTuple):
    """Component `c` is the documents from `bounds[c]` up to `bounds[c + 1]`, best first. Group 0 means no group."""

    bounds: Positions
    is_settled: NDArray[np.bool_]  # never dropped: a reference, or one that stayed in an earlier batch
    url_groups: NDArray[np.uint32]
    content_groups: NDArray[np.uint32]
    sketches: Sketches
    sizes: NDArray[np.float64]  # in shingles
    bins: Bins
    bin_offsets: Positions
    few_shingles: NDArray[np.uint32]
    few_offsets: Positions
    shingles: Hashes  # empty unless the check is exact
    shingle_offsets: Positions
    copies: Links  # that each document has at other URLs; the pass adds those that it finds


class Outcome(NamedTuple):
    reasons: NDArray[np.int8]
    keepers: Links  # the document itself, where it stays
    similarities: NDArray[np.float64]


class _Buckets(NamedTuple):
    """A hash table of one component's buckets. Each is a list of the documents that stay, the latest first."""

    keys: Hashes
    latest: Links
    earlier: Links  # by document and band
    slots: Positions  # of the current document, by band
    compared_with: Links
    closest: Links  # to the current document, by their sketches, the closest first
    estimates: NDArray[np.float64]  # of those


class _Snapshots(NamedTuple):
    """For each URL, a list of the snapshots that no other has replaced."""

    latest: Links
    earlier: Links
    copies: Links  # of each document, at other URLs


def resolve_greedily(candidates: Candidates, bands: int, rows: int, threshold: float) -> Outcome:
    count = len(candidates.sketches)
    slots = 4 * bands * int(np.diff(candidates.bounds).max(initial=0)) + 1
    buckets = _Buckets(
        np.empty(slots, np.uint64),
        np.empty(slots, np.int32),
        np.empty((count, bands), np.int32),
        np.empty(bands, np.int64),
        np.full(count, -1, np.int32),
        np.empty(MAX_CHECKED, np.int32),
        np.empty(MAX_CHECKED),
    )
    by_url, by_content = (
        np.full(int(groups.max(initial=0)) + 1, -1, np.int32)
        for groups in (candidates.url_groups, candidates.content_groups)
    )
    outcome = Outcome(np.full(count, STAYS, np.int8), np.arange(count, dtype=np.int32), np.ones(count))
    snapshots = _Snapshots(by_url, np.empty(count, np.int32), candidates.copies)
    _resolve(candidates, rows, threshold, buckets, snapshots, by_content, outcome)
    return outcome


@inline
def _has_words(sketches: Sketches, document: int) -> bool:
    seen = 0
    for place in range(8):
        seen |= sketches[document, place]
    return seen != 0


@inline
def _band_key(sketches: Sketches, document: int, band: int, rows: int) -> np.uint64:
    """Never 0, since that means a missing key."""
    key = np.uint64(band + 1) << np.uint64(40)
    for place in range(band * rows, (band + 1) * rows):
        key = combine(key, np.uint64(sketches[document, np.uint64(place)]))
    return max(key, np.uint64(1))


@inline
def _estimate(sketches: Sketches, one: int, other: int) -> float:
    agreeing = np.int32(0)
    for place in range(sketches.shape[1]):
        agreeing = np.int32(agreeing + (sketches[one, place] == sketches[other, place]))
    return float(agreeing / sketches.shape[1])


@inline
def _jaccard(shingles: Hashes | NDArray[np.uint32], offsets: Positions, one: int, other: int) -> float:
    left, right, shared = offsets[one], offsets[other], 0
    while left < offsets[one + 1] and right < offsets[other + 1]:
        first, second = shingles[left], shingles[right]
        shared, left, right = shared + (first == second), left + (first <= second), right + (first >= second)
    return float(shared / max(offsets[one + 1] - offsets[one] + offsets[other + 1] - offsets[other] - shared, 1))


@inline
def _similarity(candidates: Candidates, one: int, other: int) -> float:
    if len(candidates.shingles):
        return _jaccard(candidates.shingles, candidates.shingle_offsets, one, other)
    offsets = candidates.few_offsets
    if offsets[one] < offsets[one + 1] and offsets[other] < offsets[other + 1]:
        return _jaccard(candidates.few_shingles, offsets, one, other)
    bins, offsets = candidates.bins, candidates.bin_offsets
    return compare_bins(bins[offsets[one] : offsets[one + 1]], bins[offsets[other] : offsets[other + 1]])


@inline
def _replacement(candidates: Candidates, document: int, snapshots: _Snapshots, keepers: Links) -> int:
    """A better-ranked snapshot of the document's URL that is a version of the same page, or -1."""
    other, size = snapshots.latest[candidates.url_groups[document]], candidates.sizes[document]
    for _ in range(MAX_COMPARED):
        if other < 0:
            break
        other_size = candidates.sizes[other]
        if other_size >= REWRITTEN * size and snapshots.copies[keepers[other]] < GENERIC_COPIES:
            return int(other)
        similarity = _similarity(candidates, document, other)
        shared = similarity / (1 + similarity) * (size + other_size)
        if other_size >= SHORTENED * size and shared >= SHARED * min(size, other_size):
            return int(other)
        other = snapshots.earlier[other]
    return -1


@inline
def _slot(buckets: _Buckets, size: int, key: np.uint64) -> int:
    """Where the key's bucket is. An empty one is made if there is none."""
    slot = np.int64(key >> np.uint64(1)) & (size - 1)
    while buckets.keys[slot] != key and buckets.keys[slot] != 0:
        slot = (slot + 1) & (size - 1)
    if buckets.keys[slot] == 0:
        buckets.keys[slot], buckets.latest[slot] = key, -1
    return int(slot)


@inline
def _find_closest(sketches: Sketches, document: int, threshold: float, buckets: _Buckets) -> int:
    """Fill `closest` from the document's buckets, down to five standard errors below the threshold."""
    closest, estimates, count = buckets.closest, buckets.estimates, 0
    minimum = threshold - 2.5 / sketches.shape[1] ** 0.5
    for band in range(len(buckets.slots)):
        other = buckets.latest[buckets.slots[band]]
        for _ in range(MAX_COMPARED):
            if other < 0:
                break
            if buckets.compared_with[other] != document:
                buckets.compared_with[other] = document
                estimate = _estimate(sketches, document, other)
                if estimate >= minimum and (count < MAX_CHECKED or estimate > estimates[count - 1]):
                    count = min(count + 1, MAX_CHECKED)
                    place = count - 1
                    while place and estimates[place - 1] < estimate:
                        closest[place], estimates[place] = closest[place - 1], estimates[place - 1]
                        place -= 1
                    closest[place], estimates[place] = other, estimate
            other = buckets.earlier[other, band]
    return count


@inline
def _nearest(candidates: Candidates, document: int, threshold: float, buckets: _Buckets) -> tuple[int, float]:
    """The most similar document in the same buckets. Ties go to the best ranked."""
    nearest, highest = -1, 0.0
    for place in range(_find_closest(candidates.sketches, document, threshold, buckets)):
        other = buckets.closest[place]
        similarity = _similarity(candidates, document, other)
        if similarity > highest or (similarity == highest and other < nearest):
            nearest, highest = other, similarity
    return nearest, highest


@kernel
def _resolve(
    candidates: Candidates,
    rows: int,
    threshold: float,
    buckets: _Buckets,
    snapshots: _Snapshots,
    by_content: Links,
    outcome: Outcome,
) -> None:
    reasons, keepers, similarities = outcome
    bands, bounds = len(buckets.slots), candidates.bounds
    for component in range(len(bounds) - 1):
        size = 1
        while size < 2 * bands * (bounds[component + 1] - bounds[component]):
            size *= 2
        for slot in range(size):
            buckets.keys[slot] = 0

        for document in range(bounds[component], bounds[component + 1]):
            url, content = candidates.url_groups[document], candidates.content_groups[document]
            may_drop = not candidates.is_settled[document]
            if url:
                replacement = _replacement(candidates, document, snapshots, keepers) if may_drop else -1
                if replacement >= 0:
                    reasons[document], keepers[document] = URL, keepers[replacement]
                    similarities[document] = _similarity(candidates, document, keepers[document])
                    continue
                snapshots.earlier[document], snapshots.latest[url] = snapshots.latest[url], document

            if content and by_content[content] < 0:
                by_content[content] = document
            elif content:
                twin = by_content[content]  # if that was a near duplicate, so is this
                if may_drop:
                    reasons[document] = EXACT if reasons[twin] == STAYS else NEAR
                    keepers[document], similarities[document] = keepers[twin], similarities[twin]
                    snapshots.copies[keepers[twin]] += url != 0
                continue

            if not _has_words(candidates.sketches, document):
                continue
            for band in range(bands):
                buckets.slots[band] = _slot(buckets, size, _band_key(candidates.sketches, document, band, rows))
            nearest, similarity = _nearest(candidates, document, threshold, buckets) if may_drop else (-1, 0.0)
            if similarity >= threshold:
                reasons[document], keepers[document], similarities[document] = NEAR, nearest, similarity
                snapshots.copies[nearest] += url != 0
                continue
            for band in range(bands):
                buckets.earlier[document, band] = buckets.latest[buckets.slots[band]]
                buckets.latest[buckets.slots[band]] = document
