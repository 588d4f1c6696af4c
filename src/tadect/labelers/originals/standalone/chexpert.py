"""The stages of the CheXpert labeler's `label.py`, loaded once and run on one report at a time."""

# mypy: disable-error-code="import-not-found"

import inspect
import sys
from pathlib import Path
from typing import Any

from .corenlp import use_installed_corenlp
from .limits import keep_parsable_mentions, limit_rule_time
from .serving import serve


class Chexpert:
    def __init__(self, paths: "dict[str, str]") -> None:
        sys.path[:0] = [paths["checkout"], paths["negbio_checkout"]]
        use_installed_corenlp(paths["corenlp_jar"])
        import constants
        import loader
        import stages

        stages.classify.PARSING_MODEL_DIR = paths["parser_model"]
        phrases, patterns = (Path(paths["checkout"], folder) for folder in ("phrases", "patterns"))
        # The loader gets no file and no section. Its number of arguments depends on the commit.
        self.loader = loader.Loader(*[None] * len(inspect.signature(loader.Loader).parameters))
        self.extractor = stages.Extractor(phrases / "mention", phrases / "unmention")
        phases = ("pre_negation_uncertainty", "negation", "post_negation_uncertainty")
        self.classifier = stages.Classifier(*[str(patterns / f"{phase}.txt") for phase in phases])
        limit_rule_time(self.classifier.detector)
        self.names = constants.CATEGORIES
        self.aggregator = stages.Aggregator(self.names)

    def label(self, report: str) -> "tuple[dict[str, float], list[Any]]":
        import bioc
        from negbio.pipeline.text2bioc import text2document

        # `Loader.load` is avoided, since its CSV reader turns a report such as "null" into NaN.
        document = self.loader.splitter.split_doc(text2document("0", self.loader.clean(report)))
        collection = bioc.BioCCollection()
        collection.add_document(document)
        self.extractor.extract(collection)
        sentences = keep_parsable_mentions(document)
        self.classifier.classify(collection)
        (values,) = self.aggregator.aggregate(collection)
        return {name: values[i] for i, name in enumerate(self.names)}, sentences


if __name__ == "__main__":
    serve(Chexpert)
