# SPDX-License-Identifier: MIT
"""Suggest the word that a typing mistake was probably meant to be."""


def edit_distance(left: str, right: str) -> int:
    """Count the insertions, deletions and substitutions between two strings."""
    previous = list(range(len(right) + 1))
    for row, a in enumerate(left, start=1):
        current = [row]
        for column, b in enumerate(right, start=1):
            substitute = previous[column - 1] + (a != b)
            current.append(min(substitute, previous[column] + 1, current[-1] + 1))
        previous = current
    return previous[-1]


def suggest(word: str, vocabulary: list[str], limit: int = 2) -> str | None:
    """Return the closest known word, or None if nothing is close enough."""
    distance, best = min(
        ((edit_distance(word, known), known) for known in vocabulary),
        default=(limit + 1, ""),
    )
    return best if distance <= limit else None


if __name__ == "__main__":
    print(suggest("harbor", ["arbitrary", "harbour", "harvest"]))
