"""Lining another project's outputs up with our test studies."""

import pandas as pd
import pytest

from tadect.config.architectures import OutputsSettings
from tadect.datasets.alignment import aligned_to_studies
from tadect.datasets.cohort import Cohort
from tadect.schema.errors import InputError


def saved(folder, name, content):
    (folder / name).write_text(content)
    return folder / name


def aligned(folder, generated, references=None, **keys):
    texts = ["No edema.", "A rare word here.", "No edema.", "Word " * 80]
    rows = pd.DataFrame(
        {"study_id": ["CXR1", "2", "3", "4"], "image_id": list("abcd"), "findings": texts}
    )
    settings = OutputsSettings(
        architecture="outputs",
        section="findings",
        file=saved(folder, "res.csv", generated),
        references=references and saved(folder, "gts.csv", references),
        **keys,
    )
    return aligned_to_studies(settings, Cohort("iu", rows.assign(split="test"), None))


GTS = "word " * 59 + "\nno edema .\na <unk> word here .\nno edema .\n"


def test_ids_may_be_of_studies_or_images_as_the_peers_spell_them(tmp_path):
    assert aligned(tmp_path, "id,report\nd.jpg,D\ns2,B\nCXR1_IM-01,A\n3,\nlateral,L\n") == [
        "A",
        "B",
        "",
        "D",
    ]


def test_imported_outputs_are_stored_without_their_reasoning(tmp_path):
    table = "id,report\na,<think>Hm.</think>A\nb,B</s>\nc,<think>Hm\nd,D\n"
    assert aligned(tmp_path, table) == ["A", "B", "", "D"]


def test_lines_without_ids_are_aligned_by_their_references_though_cut_or_with_unknown_words(
    tmp_path,
):
    assert aligned(tmp_path, "D\nA\nB\nA\n", GTS) == ["A", "B", "A", "D"]


@pytest.mark.parametrize(
    ("generated", "references", "said"),
    [
        (
            "id,report\na,A\nb,B\nx,X\n",
            None,
            "of 4 test studies it misses 2 and repeats 0.*1 of its 3",
        ),
        ("id,report\na,A\nb,B\nc,C\nd,D\n4,D\n", None, "misses 0 and repeats 1"),
        ("A\nB\nC\nD\n", None, "no ids"),
        ("D\nA\nB\n", GTS, "has 3 reports, but .* has 4"),
        ("D\nA\nB\nC\n", GTS, "2 of its 4 reports share their reference"),
    ],
)
def test_a_file_that_misses_repeats_or_cannot_be_aligned_is_refused_with_the_counts(
    tmp_path, generated, references, said
):
    with pytest.raises(InputError, match=said):
        aligned(tmp_path, generated, references)


def test_an_entry_names_its_columns_with_the_keys_that_the_refusal_gives(tmp_path):
    table = "file,pred,output\na,A,1st\nb,B,2nd\nc,C,3rd\nd,D,4th\n"
    with pytest.raises(InputError, match="as in `generated_column: output`"):
        aligned(tmp_path, table)
    assert aligned(tmp_path, table, generated_column="pred", id_column="file") == list("ABCD")
