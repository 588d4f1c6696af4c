"""Warns of training targets that `training.report_tokens` would cut."""

import logging
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import pandas as pd

from tadect.config.run import LabelSettings
from tadect.datasets.cohort import target_texts
from tadect.methods.base import TargetSpec
from tadect.planning.plan import Plan
from tadect.preflight.models import Revisions, check_decoder
from tadect.schema.errors import InputError
from tadect.training.target_tokenizer import target_tokenizer
from tadect.training.truncation import Truncation

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class TargetsCheck:
    methods: Mapping[TargetSpec, list[str]]
    """The names of the methods that share each kind of target."""
    revisions: Revisions
    dataset: str
    pretraining_section: str

    @classmethod
    def of(cls, plan: Plan, dataset: str) -> Self:
        methods = defaultdict(list)
        for method in plan.methods:
            if method.dataset == dataset and (spec := method.targets):
                # The label policy does not change the text.
                text = LabelSettings(section=spec.labels.section, lowercase=spec.labels.lowercase)
                methods[spec._replace(labels=text)].append(method.name)
        return cls(
            dict(methods), plan.settings.revisions, dataset, plan.methods.shared(dataset).section
        )

    def __call__(self, training: pd.DataFrame) -> list[str]:
        """Return a summary for each kind of target among the training examples."""
        summaries = []
        for (labels, decoder, limit), methods in self.methods.items():
            names = ", ".join(methods)
            try:
                if decoder.weights:
                    # This gives up within seconds, where `transformers` would retry for long.
                    check_decoder(decoder.weights, "model.decoder.weights", self.revisions)
                tokens = target_tokenizer(
                    decoder, self.revisions, self.dataset, training, self.pretraining_section
                )
            except InputError as error:
                log.warning("The truncation of the targets of %s is not measured. %s", names, error)
                continue
            texts = target_texts(training, labels.section)
            truncation = Truncation.measure(texts, tokens, labels, limit)
            if truncation.is_excessive:
                log.warning("For %s, %s", names, truncation.warning())
            summaries.append(truncation.summary())
        return summaries
