"""Where the outside labelers and scorers are installed. Nothing here is ever downloaded."""

from pathlib import Path
from typing import Literal

from pydantic import PositiveFloat

from tadect.config.section import Section, UserPath


class OriginalSettings(Section):
    """An original labeler. The defaults are where its libraries keep what they fetch."""

    python: UserPath
    checkout: UserPath
    parser_model: UserPath = Path("~/.local/share/bllipparser/GENIA+PubMed")
    corenlp_jar: UserPath = Path("~/.local/share/pystanforddeps/stanford-corenlp-3.5.2.jar")
    timeout_seconds: PositiveFloat = 600
    """For starting, and for each report."""


class OriginalChexpertSettings(OriginalSettings):
    negbio_checkout: UserPath
    """Of NegBio's master branch, which the CheXpert labeler imports."""


class RadgraphSettings(Section):
    python: UserPath
    archive: UserPath
    model: Literal["radgraph-xl", "radgraph"] = "radgraph-xl"


class ChexbertSettings(Section):
    checkpoint: UserPath
    vocabulary: UserPath


class LabelerSettings(Section):
    """None stands for the built-in one."""

    chexpert: OriginalChexpertSettings | None = None
    negbio: OriginalSettings | None = None


class ScorerSettings(Section):
    radgraph: RadgraphSettings | None = None
    chexbert: ChexbertSettings | None = None
