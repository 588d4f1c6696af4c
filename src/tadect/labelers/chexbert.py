"""CheXbert as a labeler. It is a fine-tuned BERT, so it fails in other ways than the rules do."""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

from tadect.config.labelers import ChexbertSettings
from tadect.labelers.interface import Mention
from tadect.labelers.language import is_english
from tadect.schema.concepts import CHEXBERT_14, CHEXPERT_CONCEPTS
from tadect.schema.errors import InputError
from tadect.schema.report_text import clean_report
from tadect.schema.storage import fingerprint
from tadect.schema.tuples import State

if TYPE_CHECKING:
    from tadect.labelers.chexbert_model import Chexbert

KEY = "labelers.chexbert"
CLASS_STATES = (State.BLANK, State.POSITIVE, State.NEGATIVE, State.UNCERTAIN)


class ChexbertLabeler:
    """The model loads on first use, on the current GPU if there is one."""

    concepts: tuple[str, ...] = CHEXPERT_CONCEPTS

    def __init__(self, settings: ChexbertSettings) -> None:
        self.settings = settings

    def __getstate__(self) -> dict[str, Any]:
        return {"settings": self.settings}

    @cached_property
    def identity(self) -> str:
        self._check_files()
        return f"CheXbert {fingerprint(self.settings.checkpoint)}"

    def mentions(self, report: str) -> list[Mention]:
        """Return no mentions, since CheXbert labels a report as a whole."""
        return []

    def states(self, reports: Sequence[str]) -> list[dict[str, State]]:
        texts = [clean_report(report) for report in reports]
        rows = self._model.classify(texts).tolist()
        # CheXbert would give an empty or foreign text No Finding, and so reward a silent model.
        return [
            {
                name: CLASS_STATES[index]
                for name, index in zip(CHEXBERT_14, row, strict=True)
                if index
            }
            if any(map(str.isalpha, text)) and is_english(text)
            else {}
            for text, row in zip(texts, rows, strict=True)
        ]

    @cached_property
    def _model(self) -> "Chexbert":
        import torch

        from tadect.labelers.chexbert_model import Chexbert

        self._check_files()
        # Building the layers draws random numbers, which a seeded training must not lose.
        with torch.random.fork_rng(devices=[]):
            model = Chexbert.load(self.settings, KEY)
        # The index is fixed now, since another thread of a rank would take the first GPU.
        return model.to(torch.cuda.current_device() if torch.cuda.is_available() else "cpu")

    def _check_files(self) -> None:
        for key, path in self.settings:
            if not path.is_file():
                raise InputError(
                    f"{KEY}.{key}: {path} does not exist. Get it as docs/external-tools.md "
                    "describes."
                )
