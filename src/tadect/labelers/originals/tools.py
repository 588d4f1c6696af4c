"""The two original tools, and what their checkouts must hold."""

from typing import ClassVar

from tadect.labelers.originals.back_end import BackEnd, RequiredPaths


class OriginalChexpert(BackEnd):
    """The original CheXpert labeler, configured by `OriginalChexpertSettings`."""

    name = "original CheXpert labeler"
    key = "chexpert"
    checkouts: ClassVar[RequiredPaths] = {
        "checkout": (
            "a clone of stanfordmlgroup/chexpert-labeler",
            ("phrases/*/*.txt", "patterns/*.txt", "loader/*.py", "stages/*.py"),
        ),
        "negbio_checkout": (
            "a clone of ncbi-nlp/NegBio on its master branch",
            ("negbio/pipeline/*.py", "negbio/neg/*.py", "negbio/ngrex/*.py"),
        ),
    }


class OriginalNegbio(BackEnd):
    name = "original NegBio"
    key = "negbio"
    checkouts: ClassVar[RequiredPaths] = {
        "checkout": (
            "a clone of ncbi-nlp/NegBio on its MIMIC-CXR branch",
            (
                "negbio/pipeline2/*.py",
                "negbio/neg/*.py",
                "negbio/ngrex/*.py",
                "negbio/ext/*.py",
                "patterns/*.yml",
                "patterns/section_titles_cxr8.txt",
            ),
        ),
    }
