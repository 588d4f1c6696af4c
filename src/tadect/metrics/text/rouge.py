"""ROUGE-L (Lin, 2004), of one report."""

from tadect.metrics.text import Words

BETA = 1.2


def rouge_l(generated: Words, reference: Words) -> float:
    if not (generated or reference):
        return 1.0
    if not (common := longest_common_subsequence(generated, reference)):
        return 0.0
    precision, recall = common / len(generated), common / len(reference)
    return (1 + BETA**2) * precision * recall / (recall + BETA**2 * precision)


def longest_common_subsequence(first: Words, second: Words) -> int:
    """Its length. A row of the usual table is the bits of one integer (Hyyrö, 2004)."""
    places: dict[str, int] = {}
    for place, word in enumerate(first):
        places[word] = places.get(word, 0) | 1 << place
    row = every = (1 << len(first)) - 1
    for word in second:
        matches = row & places.get(word, 0)
        row = (row + matches) | (row - matches)
    return len(first) - (row & every).bit_count()
