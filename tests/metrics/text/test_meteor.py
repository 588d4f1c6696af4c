"""However Java is run, it gives the counts of METEOR with its whole table."""

import gzip
import multiprocessing
import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tadect
from tadect.metrics.text import meteor
from tadect.metrics.text.paraphrases import write_usable

needs_java = pytest.mark.skipif(bool(meteor.why_no_meteor()), reason="METEOR needs Java")
# Paraphrases of each other, in the forms that METEOR splits, joins or puts in lower case.
PHRASES = [
    *("U.S.", "u.s.", "United States", "U.N.", "united-nations", "so...U.N.", "(EU)", "europe"),
    *("don't", "do not", "follow-up", "monitoring", "per cent", "%", "1,000", "one thousand"),
    *(
        "within normal",
        "Heart/lung",
        "cardiac",
        "café",
        "as well as",
        "&",
        "and",
        "e.g.",
        "such as",
    ),
]
TABLE = [("heart", "cardiac"), ("us", "united states"), ("the heart", "it"), ("heart", "£")]


def counts(generated, references, keep_java):
    sides = ([report.split() for report in side] for side in (generated, references))
    return np.column_stack([*meteor.meteor_statistics(*sides, keep_java).values()])


def lengths_seen(words):
    return counts(["a " * words], ["a"], True)[:, 0].tolist()


@needs_java
def test_copies_of_java_with_the_cut_table_give_the_whole_tables_counts(monkeypatch):
    monkeypatch.setattr(meteor, "PAIRS_PER_COPY", 70)
    drawn = np.random.default_rng(0).choice(PHRASES, (2, 300, 4))
    sides = [[" ".join(phrases) for phrases in side] for side in drawn]
    whole = counts(*sides, True)
    assert whole[:, 16:20].any(axis=1).sum() > 50  # Pairs with a paraphrase.
    np.testing.assert_array_equal(counts(*sides, False), whole)
    # Alone, a word can't rely on another report to keep its entries.
    pair = ["so...U.N."], ["united-nations"]
    assert counts(*pair, False)[0, 16:20].any()
    np.testing.assert_array_equal(counts(*pair, False), counts(*pair, True))


@needs_java
def test_python_starts_java_once_and_again_only_if_it_has_died():
    resident = meteor._resident(os.getpid())
    assert tadect.score(["Edema."], ["Edema."])["meteor"]["value"] == 1
    java = resident._java
    assert tadect.score(["Edema."], ["Clear"], pretokenized=True)["meteor"]["value"] == 0
    assert resident._java is java
    java.kill()
    java.wait()
    assert lengths_seen(3) == [3]


@needs_java
def test_threads_and_a_forked_process_each_get_their_own_answers():
    with ThreadPoolExecutor(4) as pool:
        assert [*pool.map(lengths_seen, range(1, 30))] == [[n] for n in range(1, 30)]
    with multiprocessing.get_context("fork").Pool(1) as forked:
        theirs = forked.map_async(lengths_seen, range(30, 60))
        assert [*map(lengths_seen, range(1, 30))] == [[n] for n in range(1, 30)]
        assert theirs.get(120) == [[n] for n in range(30, 60)]


@pytest.fixture
def table(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    lines = "".join(f"0.5\n{phrase}\n{other}\n" for phrase, other in TABLE)
    (path := tmp_path / "table.gz").write_bytes(gzip.compress(lines.encode()))
    return path


@needs_java
def test_an_interrupted_calls_answers_do_not_reach_the_next(table, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    aligner = meteor.Aligner(table)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(meteor, "islice", interrupt)
        aligner.counts([("a a a", "a")])
    assert aligner.counts([("a a", "a")])[0, 0] == 2
    aligner.close()


@needs_java
def test_a_java_that_fails_is_quoted(table):
    with pytest.raises(tadect.InputError, match="Unrecognized option: --no-such-option"):
        meteor.Aligner(table, "--no-such-option").counts([("a " * 100_000, "a")])


@pytest.mark.parametrize("index", ["kept", "cut short", "unwritable"])
def test_only_entries_whose_words_are_all_present_are_kept(table, index):
    cache, cut = table.with_name("cache"), table.with_name("cut.gz")
    if index == "unwritable":
        cache.touch()
    write_usable(table, [], cut)
    assert gzip.decompress(cut.read_bytes()) == b""
    if index == "cut short":
        (stored,) = cache.rglob("*.safetensors")
        stored.write_bytes(stored.read_bytes()[:-1])
    write_usable(table, ["Heart,", "U.S.", "united-states", "it"], cut)
    assert gzip.decompress(cut.read_bytes()).decode() == "1\nus\nunited states\n1\nheart\n£\n"
