"""What the Snakefile asks of the config about NADM's targets and the other tables of text."""

from collections.abc import Iterable, Mapping
from typing import Any

from tadect.config.entries import CONSTANT, UNSELECTED
from tadect.config.generators import section_of
from tadect.planning.generator_layout import GeneratorLayout

NADM = "nadm"
VARIANTS = {
    "nadm_table3": "ablations",
    "nadm_table4": "semantics",
    "nadm_table5": "memory",
    "nadm_table6": "gradients",
    "nadm_figure3": "sizes",
}
COMPARISONS = {
    "nadm_table1": "mimic",
    "nadm_table7": "iu",
    "nadm_table2": None,
    "nadm_table8": None,
    "nadm_table9": None,
}
"""Each with its one dataset, or None for all."""
CASES = tuple(f"nadm_figure{number}" for number in range(4, 8))
WITH_IMAGES = ("nadm_figure4", "nadm_figure7")
WITH_WEIGHTS = ("nadm_figure5",)
TEXT_TARGETS = (*sorted([*COMPARISONS, *VARIANTS, *CASES]), "text_scores")
Shown = dict[str, list[str]]


class TextLayout(GeneratorLayout):
    def __init__(self, config: Mapping[str, Any]) -> None:
        super().__init__(config)
        self.selecting = self.settings.selecting()
        self.compared: Shown = {
            dataset: [method for method in methods if self.listings[method].compared]
            for dataset, methods in self.generators.items()
        }
        self.text_shown = {
            target: self._with_constants(self._shown_by(target)) for target in TEXT_TARGETS
        }
        first = next((name for name, methods in self.generators.items() if NADM in methods), None)
        self.text_shown |= {target: {first: [NADM]} if first else {} for target in CASES}

    def section(self, dataset: str, method: str) -> str:
        if method in self.listings:
            return section_of(self.generator(dataset, method))
        own = method if method in self.settings.methods else method.removesuffix(UNSELECTED)
        return self.run(dataset, own).labels.section

    def with_unselected(self, methods: Iterable[str]) -> list[str]:
        """Follow each method whose reports a labeler selects by its reports without that."""
        return [name for m in methods for name in (m, *[m + UNSELECTED] * (m in self.selecting))]

    def selecting_files(self, dataset: str, unselected: str, seed: str) -> list[str]:
        """Return the files of the run that a row of unselected reports is made from."""
        selected = {dataset: [unselected.removesuffix(UNSELECTED)]}
        return self.run_files(selected, "reports.parquet", "run.json", seeds=[int(seed)])

    def text_files(self, target: str) -> list[str]:
        shown = self.text_shown[target]
        files = [path for dataset in shown for path in self.cohort_files(dataset)]
        if target in CASES:
            files += [self.cache_index(dataset, NADM)[0] for dataset in shown]
            names = ["run.json", "reports.parquet", "text_scores.parquet"]
            names += ["model.safetensors"] * (target in WITH_WEIGHTS)
            return files + self.run_files(shown, *names, seeds=self.seeds_of(NADM)[:1])
        scorers = [f"{scorer}.json" for scorer in self.text_scorers(target)]
        return files + self.run_files(shown, "run.json", "text_scores.parquet", *scorers)

    def text_arguments(self, target: str) -> dict[str, str]:
        dataset = next(iter(self.text_shown[target]), None)
        wanted = dataset and target in WITH_IMAGES
        return {"images": self.cache_index(dataset, NADM)[0]} if wanted else {}

    def text_scorers(self, target: str) -> list[str]:
        return ["radgraph"] if target == "nadm_table9" and self.settings.scorers.radgraph else []

    def _shown_by(self, target: str) -> Shown:
        if target == "text_scores":
            own = {
                d: self.with_unselected(m for m in ms if m in self.settings.analyses.text)
                for d, ms in self.methods.items()
            }
            return {d: [*own.get(d, ()), *self.compared.get(d, ())] for d in self.datasets}
        if target in VARIANTS:
            named = getattr(self.settings.nadm_analyses, VARIANTS[target])
            shown = {d: [m for m in named if m in ms] for d, ms in self.generators.items()}
            return {dataset: methods for dataset, methods in shown.items() if len(methods) > 1}
        return {
            dataset: [m for m in methods if self.section(dataset, m) == self.section(dataset, NADM)]
            for dataset, methods in self.compared.items()
            if NADM in methods and COMPARISONS.get(target) in (dataset, None)
        }

    def _with_constants(self, shown: Mapping[str, Iterable[str]]) -> Shown:
        """One for each section that the methods write."""
        return {
            dataset: [
                *methods,
                *dict.fromkeys(f"{CONSTANT}_{self.section(dataset, m)}" for m in methods),
            ]
            for dataset, methods in shown.items()
            if methods
        }
