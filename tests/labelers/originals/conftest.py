import sys
from pathlib import Path

import pytest

from tadect.config.labelers import OriginalChexpertSettings, OriginalSettings
from tadect.labelers.originals import OriginalChexpert, OriginalNegbio

NEGBIO_MODULES = [
    "neg/propagator",
    "ngrex/parser",
    "pipeline/text2bioc",
    "ext/chexpert_collect_labels",
    "negbio_csv2bioc",
    "negbio_section_split",
    *(f"pipeline2/{stage}" for stage in ("dner_regex", "negdetect2", "parse", "ptb2ud")),
    *(f"pipeline2/{stage}" for stage in ("section_split", "ssplit")),
]
MODULES = ["bioc", "StanfordDependencies", "constants", "loader/__init__", "stages/classify"]
REEXPORT = "from stand_in_tools import *\n"
PHRASES, CUES = "Cardiomegaly Edema Pneumonia", "no without"


@pytest.fixture
def install(tmp_path):
    """One folder that serves as a checkout of both tools, with a parser model and a jar."""
    files = {
        **{f"negbio/{module}.py": REEXPORT for module in NEGBIO_MODULES},
        **{f"{module}.py": REEXPORT for module in MODULES},
        "stages/__init__.py": REEXPORT + "from . import classify\n",
        "stand_in_tools.py": Path(__file__).with_name("stand_in_tools.py").read_text(),
        "phrases/mention/all.txt": PHRASES,
        "patterns/chexpert_phrases.yml": PHRASES,
        "patterns/negation.txt": CUES,
        "patterns/neg_patterns2.yml": CUES,
        "patterns/section_titles_cxr8.txt": "",
        "toy/parser/terms.txt": "",
        "toy/reranker/weights.gz": "",
        "corenlp.jar": "sound",
    }
    folder = tmp_path / "an install"
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


@pytest.fixture(params=["chexpert", "negbio"])
def make_original(request, install):
    made = []

    def make(**changes):
        settings = {
            "python": sys.executable,
            "checkout": install,
            "parser_model": install / "toy",
            "corenlp_jar": install / "corenlp.jar",
        } | changes
        if request.param == "negbio":
            made.append(OriginalNegbio(OriginalSettings(**settings)))
        else:
            settings["negbio_checkout"] = install
            made.append(OriginalChexpert(OriginalChexpertSettings(**settings)))
        return made[-1]

    yield make
    for labeler in made:
        labeler.close()
