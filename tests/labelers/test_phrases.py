from tadect.labelers.phrases import PhraseMatcher

BOOK = PhraseMatcher({"a": ["no", "no change in"], "b": ["no", "change"]}, fillers={"real"})


def found(text):
    return [(term.start, term.end, set(term.kinds)) for term in BOOK.find(text.split())]


def test_the_longest_phrase_wins_and_may_hold_fillers():
    assert found("so no real change in it") == [(1, 5, {"a"})]


def test_a_phrase_cut_short_falls_back_to_shorter_ones_with_all_their_kinds():
    assert found("no change") == [(0, 1, {"a", "b"}), (1, 2, {"b"})]
