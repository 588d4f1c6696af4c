"""Toy versions of both tools, with the names and signatures that the workers call.

Every module of a stand-in checkout re-exports this one. Words in a sentence make it misbehave.
"""

import logging
import os
import re
import socket
import sys
import time
from pathlib import Path
from types import SimpleNamespace

CATEGORIES = ["No Finding", "Cardiomegaly", "Edema", "Pneumonia"]


def get_instance(jar_filename=None, download_if_missing=True, backend="jpype"):
    assert not download_if_missing
    return Path(jar_filename).read_text()


def text2document(name, text):
    passage = SimpleNamespace(text=text, sentences=[], annotations=[])
    return SimpleNamespace(id=name, passages=[passage])


def get_one_document(text):
    return text2document("", text)


class BioCCollection:
    def add_document(self, document):
        self.documents = [document]


def read_section_titles(path):
    return Path(path).read_text()


class SectionSplitter:
    def __init__(self, pattern):
        pass

    def __call__(self, document):
        return document


class NegBioSSplitter:
    def __init__(self, newline):
        pass

    def __call__(self, document):
        (passage,) = document.passages
        for found in re.finditer(r"[^.]+", passage.text):
            sentence = SimpleNamespace(text=found[0], offset=found.start(), annotations=[])
            passage.sentences.append(sentence)
        return document

    split_doc = __call__


class RegExExtractor:
    def __init__(self, phrases_file, vocab_name):
        self.names = Path(phrases_file).read_text().split()

    def __call__(self, document):
        (passage,) = document.passages
        for name in self.names:
            for found in re.finditer(name, passage.text, re.IGNORECASE):
                place = SimpleNamespace(offset=found.start())
                passage.annotations.append(SimpleNamespace(name=name, value=1, locations=[place]))
        return document


class NegBioParser:
    def __init__(self, model_dir):
        assert Path(model_dir, "parser").is_dir()
        print("Loading the model")

    def __call__(self, document):
        for sentence in document.passages[0].sentences:
            text = sentence.text
            if "crash" in text or "</s>" in text or not text.isascii() or len(text.split()) > 397:
                os.write(2, b"the parser crashed")
                os._exit(11)
            if "hang" in text:
                time.sleep(600)
            if "noise" in text:
                os.write(1, b'{"labels": {"Pneumonia": 1}, "unparsed": 0}\n' * 5000)
                os.write(2, b"\xff" * 200_000)
            if port := re.search(r"port (\d+)", text):
                socket.create_connection(("127.0.0.1", int(port[1])))
        return document


class NegBioPtb2DepConverter:
    def __init__(self, universal):
        self.works = sys.modules["StanfordDependencies"].get_instance(backend="jpype") == "sound"

    def __call__(self, document):
        for sentence in document.passages[0].sentences:
            if self.works and "gibberish" not in sentence.text:
                sentence.annotations = sentence.text.split()
        return document


class Detector2:
    def __init__(self, *rule_files):
        self.cues = Path(rule_files[1]).read_text().split()
        sys.modules["standalone.limits"].RULE_SECONDS = 0.2

    def detect(self, sentence, mentions):
        while "endless" in sentence.text:
            pass
        if "faulty" in sentence.text:
            raise KeyError("lemma")
        for mention in mentions:
            start = mention.locations[0].offset - sentence.offset
            if sentence.annotations and 0 <= start < len(sentence.text):
                before = sentence.text[:start].lower().split()
                if set(before) & set(self.cues):
                    yield mention, 0
                elif "possible" in before:
                    yield mention, -1


class NegBioNegDetector2:
    def __init__(self, detector):
        self.detector = detector

    def __call__(self, document):
        (passage,) = document.passages
        try:
            for sentence in passage.sentences:
                for mention, value in self.detector.detect(sentence, passage.annotations):
                    mention.value = value
        except Exception:
            logging.exception("Cannot process %s", document.id)
        return document


def aggregate(document):
    said = {mention.name: [mention.value] for mention in document.passages[0].annotations}
    return said if any(values != [0] for values in said.values()) else said | {"No Finding": [1]}


def dict_to_vec(said, names):
    return [said[name][0] if name in said else float("nan") for name in names]


class Loader:
    def __init__(self, reports_path, sections_to_extract, extract_strict):
        self.splitter = NegBioSSplitter(newline=False)

    def clean(self, report):
        return report.lower()


class Extractor:
    def __init__(self, mention_phrases_dir, unmention_phrases_dir):
        self.stage = RegExExtractor(mention_phrases_dir / "all.txt", "")

    def extract(self, collection):
        self.stage(*collection.documents)


class Classifier:
    def __init__(self, *rule_files):
        self.parser = NegBioParser(sys.modules["stages.classify"].PARSING_MODEL_DIR)
        self.converter = NegBioPtb2DepConverter(universal=True)
        self.detector = Detector2(*rule_files)

    def classify(self, collection):
        document = self.converter(self.parser(*collection.documents))
        NegBioNegDetector2(self.detector)(document)
        del document.passages[0].sentences[:]


class Aggregator:
    def __init__(self, categories):
        self.categories = categories

    def aggregate(self, collection):
        return [dict_to_vec(aggregate(*collection.documents), self.categories)]
