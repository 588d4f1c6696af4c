"""NegBio's stages and rule files as MIMIC-CXR's `run_negbio.sh` names them, loaded once."""

# mypy: disable-error-code="import-not-found"

import sys
from pathlib import Path
from typing import Any

from .corenlp import use_installed_corenlp
from .limits import keep_parsable_mentions, limit_rule_time
from .serving import serve

DETECTOR_RULES = (
    "chexpert_pre_negation_uncertainty",
    "neg_patterns2",
    "post_negation_uncertainty",
    "neg_regex_patterns",
    "uncertainty_regex_patterns",
)


class Negbio:
    def __init__(self, paths: "dict[str, str]") -> None:
        sys.path.insert(0, paths["checkout"])
        use_installed_corenlp(paths["corenlp_jar"])
        from negbio.negbio_section_split import read_section_titles
        from negbio.pipeline2 import dner_regex, negdetect2, parse, ptb2ud, section_split, ssplit

        patterns = Path(paths["checkout"], "patterns")
        titles = read_section_titles(str(patterns / "section_titles_cxr8.txt"))
        detector = negdetect2.Detector2(*[str(patterns / f"{name}.yml") for name in DETECTOR_RULES])
        limit_rule_time(detector)
        # The script parses before it looks for mentions. Neither step reads the other's output.
        self.extraction_stages = [
            section_split.SectionSplitter(titles),
            ssplit.NegBioSSplitter(newline=False),
            dner_regex.RegExExtractor(str(patterns / "chexpert_phrases.yml"), "chexpert_phrases"),
        ]
        self.negation_stages = [
            parse.NegBioParser(model_dir=paths["parser_model"]),
            ptb2ud.NegBioPtb2DepConverter(universal=True),
            negdetect2.NegBioNegDetector2(detector),
        ]

    def label(self, report: str) -> "tuple[dict[str, float], list[Any]]":
        from negbio.ext.chexpert_collect_labels import aggregate, dict_to_vec
        from negbio.negbio_csv2bioc import get_one_document

        document = get_one_document(report)
        for stage in self.extraction_stages:
            document = stage(document)
        sentences = keep_parsable_mentions(document)
        for stage in self.negation_stages:
            document = stage(document)
        labels = aggregate(document)
        return {name: dict_to_vec(labels, [name])[0] for name in labels}, sentences


if __name__ == "__main__":
    serve(Negbio)
