"""Every table of every release, as people save it again."""

import csv
import gzip
import io
import random
import re
import shutil

import pandas as pd
import pytest

from tadect.files.csv_files import CsvFile
from tadect.schema.errors import InputError
from tadect.schema.storage import read_table

DATASETS = ["chexpert", "mimic", "mscxr", "vindr", "ctrate"]


def saved(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue().encode()


def shuffled(rows):
    order = random.Random(0).sample(range(len(rows[0])), len(rows[0]))
    body = random.Random(1).sample(rows[1:], len(rows) - 1)
    return saved([[row[at] for at in order] for row in (rows[0], *body)], lineterminator="\n")


def by_a_german_spreadsheet(rows):
    body = [[re.sub(r"^(-?\d+)\.(\d+)$", r"\1,\2", cell) for cell in row] for row in rows]
    titled = [["Export, 2026; all rows"], [], *body, [""] * len(rows[0]), []]
    return b"\xef\xbb\xbf" + saved(titled, delimiter=";")


def through_floats(rows):
    body = [[re.sub(r"^(\d+)$", r"\1.0", cell) for cell in row] for row in rows[1:]]
    numbered = [[str(number), *row] for number, row in enumerate(body)]
    return gzip.compress(saved([["", *(name.upper() for name in rows[0])], *numbered]))


def tabs_and_whole_numbers(rows):
    body = [[f" {cell.removesuffix('.0')} " for cell in row] for row in rows]
    return saved(body, delimiter="\t", quoting=csv.QUOTE_ALL)


@pytest.mark.parametrize("name", DATASETS)
@pytest.mark.parametrize(
    "save", [shuffled, by_a_german_spreadsheet, through_floats, tabs_and_whole_numbers]
)
def test_tables_saved_again_give_the_same_parquet(phantoms, tmp_path, tables_of, name, save):
    root = shutil.copytree(phantoms / "raw" / name, tmp_path / name)
    for path in list(root.rglob("*.csv*")):
        with (gzip.open if path.suffix == ".gz" else open)(path, "rt", newline="") as file:
            rows = list(csv.reader(file))
        path.write_bytes(save(rows))
    for kind, table in vars(tables_of(name, root)).items():
        pd.testing.assert_frame_equal(table, read_table(phantoms / "data" / name, kind))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"id,size,edema\n", "has no rows"),
        (b"Title\nid,size\n1,2", "row 2: no column edema"),
        (b"id,size,edema,Edema\n1,2,1,0", "two columns are named edema"),
        (
            b"Title\n\nid,size,edema\n1,2,NA",
            "row 4: edema is 'NA', but should be 1, 0, -1 or blank",
        ),
        (b"id,size,edema\n1,2,0.5\n2,2,2", "row 2: edema is '0.5'.*1 more rows"),
        (b"id,size,edema\n1,2,1,0", "row 2: has 4 cells, not 3"),
        (b'id,size,edema\n1,2,1\n2,"2,1', "row 3: its quotation marks"),
        (b"id,size,edema\n5.04143E+07,2,1", "row 2: id is.*rounds a long number"),
        (b"id;size;edema\n1;3.056;1", "row 2: size is '3.056'.*thousands mark"),
        (b'id,size,edema\n1,"3,056",1', "row 2: size is '3,056'.*thousands mark"),
        ("id,size,edema\n1,2,1".encode("utf-16"), "not UTF-8 text. Save it as"),
        (gzip.compress(b"id,size,edema\n1,2,1")[:-9], "can't be read"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_wrong_or_ambiguous_is_named_with_its_row(tmp_path, content, message):
    (tmp_path / "a.csv").write_bytes(content)
    with pytest.raises(InputError, match=rf"a\.csv.*{message}"):
        table = CsvFile(tmp_path / "a.csv", ["id", "size", "edema"])
        table.ids("id"), table.sizes("size"), table.states({"edema": "edema"})
