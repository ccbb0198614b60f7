"""The validation split. A document's side depends on its own URL or id, so it stays there as the corpus changes."""

import polars as pl

from corpusmill.errors import BuildError
from corpusmill.mixing.randomness import uniform


def held_out(documents: pl.DataFrame, share: float) -> pl.Series:
    """Which of the `documents` are for validation. Passages of one URL go together, and so do copies of one text.

    Neither side is ever empty. In a corpus too small for `share` to see to that, the domain with most documents gives
    up its first by the same draw.
    """
    if documents["content_hash"].n_unique() < 2:
        raise BuildError(
            "Only one distinct document is kept. A dataset needs two: one to train on and one to validate with."
        )
    largest = documents.group_by("domain").len().sort("len", "domain").item(-1, "domain")
    by_url = pl.Series(uniform(documents["url_hash"].fill_null(documents["hash"]), "validation"))
    by_id = pl.Series(uniform(documents["hash"], "validation"))
    for draw in (by_url, by_id):
        chosen = draw < share
        if not chosen.any():
            chosen = draw == draw.filter(documents["domain"] == largest).min()
        copies = documents["content_hash"].is_in(documents["content_hash"].filter(chosen).implode())
        chosen |= copies.fill_null(False)
        if not chosen.all():
            return chosen
    return documents["content_hash"].is_in(documents["content_hash"].filter(by_id == by_id.min()).implode())
