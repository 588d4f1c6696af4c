"""What the Snakefile asks of the config about tables and figures: which runs each one shows."""

from collections.abc import Iterable, Mapping
from itertools import chain
from pathlib import Path
from typing import Any

from tadect.config.analyses import Analyses
from tadect.config.generators import GeneratorSettings
from tadect.evaluation.versions import code_hash
from tadect.planning.code_files import code_files
from tadect.planning.text_layout import CASES, NADM, TEXT_TARGETS, TextLayout
from tadect.schema.errors import InputError

PAPER = Path(__file__).parents[1] / "paper"
NADM_CLAIMS = [name for name in TEXT_TARGETS if name.startswith("nadm") and name not in CASES]
REPORTS = ("reports.parquet", "tuples.parquet", "labelers.json")
GAMED = [f"gamed/{policy}/{name}" for policy in ("truncated", "hedged") for name in REPORTS]
COMPARED = "compared"
RETRIEVAL_HEADS = ("guided", "tadect")
"""Whose head the row `retrieval` follows: the first of these that Table 3 shows, else its first."""
EVERY_RUN = "runs"
"""Stands for an analysis where a table shows all that was trained."""


class PaperLayout(TextLayout):
    def __init__(self, config: Mapping[str, Any]) -> None:
        super().__init__(config)
        self.boxes = {
            source: [name for name in targets if name in self.datasets]
            for source, targets in self.settings.evidence.boxes.items()
        }
        self.shifts = [
            [source, target]
            for source, target in self.settings.shifts.pairs
            if self.trained_on(source) and target in self.datasets
        ]
        self.analyses = {name: self._shown(name) for name in Analyses.model_fields}
        self.analyses[EVERY_RUN] = self.methods
        self.analyses |= self.text_shown | {COMPARED: self.compared}
        self.retrieval = {
            dataset: next((m for m in RETRIEVAL_HEADS if m in methods), methods[0])
            for dataset, methods in self.analyses["findings"].items()
        }
        self._trained_generators = set(self.every(GeneratorSettings))

    def box_tests(self, analysis: str = "evidence") -> list[tuple[str, str, str]]:
        """Each as the dataset trained on, the method, and the dataset tested on."""
        pairs = [(source, name) for source, names in self.boxes.items() for name in names]
        return self._trials(analysis, pairs)

    def shift_tests(self) -> list[tuple[str, str, str]]:
        return self._trials("shifts", self.shifts)

    def report_shifts(self) -> list[tuple[str, str, str, str]]:
        """Of the methods without a head: the source, the method, its run there, and the target."""
        return [
            (source, method, self.entries.shifted(method, target), target)
            for source, target in self.shifts
            for method in self.settings.analyses.shifts
            if (source, method) in self._trained_generators
        ]

    def report_shift_files(self) -> list[str]:
        away = [(source, run, target) for source, _, run, target in self.report_shifts()]
        return self.trial_files(
            [*away, *((source, run, source) for source, run, _ in away)], *REPORTS
        )

    def compared_files(self) -> list[str]:
        """Of the methods without a head, on the datasets of Table 3."""
        shown = {name: self.compared.get(name, []) for name in self.analyses["findings"]}
        return self.run_files(shown, "run.json", *REPORTS)

    def retrieval_head_files(self, dataset: str, seed: str) -> list[str]:
        head = {dataset: [self.retrieval[dataset]]}
        return self.run_files(head, "probabilities.parquet", "run.json", seeds=[int(seed)])

    def derived_files(self) -> list[str]:
        """Return the files of Table 3's unselected and retrieved reports."""
        shown = {d: self.with_unselected(ms) for d, ms in self.analyses["findings"].items()}
        return self.run_files(shown, "run.json", *REPORTS) + [
            f"{self.results}/retrieval/{dataset}/seed{seed}/{name}"
            for dataset in shown
            for seed in self.settings.seeds
            for name in ("run.json", *REPORTS)
        ]

    def on_volumes(self, analysis: str) -> list[tuple[str, str, str]]:
        """CT has no boxes, so Figures 3 and 6 show its grid."""
        scans = [(name, name) for name in self.methods if self.modality(name) == "ct"]
        return self._trials(analysis, scans)

    def cases(self) -> list[tuple[str, str, str]]:
        return self.box_tests("cases") + self.on_volumes("cases")

    def scored_files(self, analysis: str, *names: str) -> list[str]:
        """The labels, and the probabilities and named files of the analysis's runs."""
        shown = self.analyses[analysis]
        labels = [path for dataset in shown for path in self.cohort_files(dataset)]
        return labels + self.run_files(shown, "run.json", "probabilities.parquet", *names)

    def trial_files(self, trials: Iterable[tuple[str, str, str]], *names: str) -> list[str]:
        """The labels of the dataset tested on, and the named files of each seed's test there."""
        files = []
        for source, method, target in trials:
            within = "" if source == target else f"on/{target}/"
            own = (within + name for name in names)
            files += self.cohort_files(target) + self.run_files(
                {source: [method]}, "run.json", *own
            )
        return files

    def box_files(self) -> list[str]:
        names = "probabilities.parquet", "box_occlusion.parquet", "saliency.parquet"
        return self.trial_files(self.box_tests(), *names)

    def shift_files(self, *extra: str) -> list[str]:
        names = "probabilities.parquet", "grid_occlusion.parquet", *REPORTS
        at_home = [(source, method, source) for source, method, _ in self.shift_tests()]
        return self.trial_files(at_home, *names) + self.trial_files(
            self.shift_tests(), *names, *extra
        )

    def gaming_files(self) -> list[str]:
        return self.scored_files("gaming", "grid_occlusion.parquet", *REPORTS, *GAMED)

    def occlusion_files(self, analysis: str) -> list[str]:
        fine = ["fine_occlusion.parquet"] if self.settings.evidence.fine_grids else []
        return self.scored_files(analysis, "grid_occlusion.parquet", *fine)

    def reference_files(self, analysis: str) -> list[str]:
        folders = (f"{self.results}/references/{dataset}" for dataset in self.analyses[analysis])
        return [f"{folder}/{name}" for folder in folders for name in REPORTS]

    def first_seed_files(self, source: str, method: str, *names: str) -> list[str]:
        first = self.seeds_of(method)[:1]
        return self.run_files({source: [method]}, "run.json", *names, seeds=first)

    def case_files(self) -> list[str]:
        files = []
        for source, method, target in self.cases():
            files += self.first_seed_files(source, method, f"on/{target}/case.parquet")
            files += self.cache_index(target, method)
        return files

    def case_images(self) -> list[dict[str, str]]:
        return [
            {"source": s, "method": m, "dataset": target, "index": self.cache_index(target, m)[0]}
            for s, m, target in self.cases()
        ]

    def review_images(self) -> dict[str, str]:
        return {name: self.cache_index(name)[0] for name in self.analyses["cases"]}

    def review_files(self) -> list[str]:
        files = self.reference_files("cases") + list(self.review_images().values())
        for dataset, methods in self.analyses["cases"].items():
            files += self.cohort_files(dataset)
            for method in methods:
                files += self.first_seed_files(dataset, method, "probabilities.parquet", *REPORTS)
        return files

    def filled_sheet(self) -> list[str]:
        sheet = self.settings.review.sheet
        if sheet and not sheet.is_file():
            raise InputError(f"{sheet} does not exist. Mend `review.sheet`, or set it to null.")
        return [str(sheet)] if sheet else []

    def claim_files(self) -> list[str]:
        files = self.scored_files(EVERY_RUN, "grid_occlusion.parquet", *REPORTS)
        files += self.compared_files()
        files += [path for target in NADM_CLAIMS for path in self.text_files(target)]
        return files + self.box_files() + self.shift_files() + self.gaming_files()

    def browsed(self) -> list[dict[str, str]]:
        """The runs of the report's case browser."""
        shown = [(d, m) for d, methods in self.analyses["cases"].items() for m in methods]
        shown += [(d, NADM) for d, methods in self.generators.items() if NADM in methods]
        cases = [{"dataset": d, "method": m, "index": self.cache_index(d, m)[0]} for d, m in shown]
        return cases if self.settings.report.patients else []

    def browser_files(self) -> list[str]:
        files = []
        for dataset, method, index in (case.values() for case in self.browsed()):
            files += [index, *self.first_seed_files(dataset, method, "reports.parquet")]
        return files

    def report_arguments(self) -> dict[str, Any]:
        trained = {name: self.trained_on(name) for name in self.datasets}
        return {
            "runs": self.run_files(trained, ""),
            "cases": self.browsed(),
            **self.settings.report.record(),
        }

    def tables(self, *names: str) -> list[str]:
        return [f"{self.results}/tables/{n}.{kind}" for n in names for kind in ("csv", "md", "tex")]

    def figure(self, name: str) -> list[str]:
        return [f"{self.results}/figures/{name}.{kind}" for kind in ("pdf", "png")]

    def text_outputs(self, target: str) -> list[str]:
        figure = self.figure(target) if "figure" in target else []
        return figure if target in CASES else figure + self.tables(target)

    def code(self, target: str) -> list[str]:
        """Return the target's module, the modules that it uses, and their data and templates."""
        return [str(path) for path in code_files(PAPER / f"{target}.py")]

    def scoring(self, analysis: str, *others: str) -> dict[str, Any]:
        """The arguments of `Results.described_by`."""
        return {
            "folder": self.results,
            "methods": self.analyses[analysis],
            "analyses": {name: self.analyses[name] for name in others},
            "selecting": self.selecting,
            "retrieval": self.retrieval,
            "boxes": self.boxes,
            "shifts": self.shifts,
            "synthetic": [name for name in self.datasets if self.phantoms(name)],
            "caveat": self.settings.caveat,
            "code": code_hash(),
            "defined": list(self.settings.methods),
            "seeds": list(self.settings.seeds),
            "scoring": self.settings.scoring.record(),
            "generators": {
                method: {
                    "seeds": list(self.seeds_of(method)),
                    "origin": self.listings[method].origin,
                }
                for methods in self.generators.values()
                for method in methods
            },
        }

    def targets(self) -> list[str]:
        """Those of runs for which this config has something to show."""
        shown = self.analyses
        having = {
            "table3 table4 figure2 report_checks report_scores": shown["findings"],
            "occlusion": self.methods,
            "claims": self.methods or any(shown[target] for target in NADM_CLAIMS),
            "table6": shown["rescoring"] or shown["retraining"],
            "table7": self.box_tests(),
            "table8": shown["ablations"],
            "table9": self.shift_tests() or self.report_shifts(),
            "figure4": self.shift_tests(),
            "table10": shown["cases"],
            "figure3": self.box_tests() or self.on_volumes("evidence"),
            "figure5": shown["gaming"],
            "figure6": self.cases(),
            **self.text_shown,
        }
        return [target for names, rows in having.items() if rows for target in names.split()]

    def inputs(self, target: str, *files: Iterable[str]) -> list[str]:
        """With the target's code, so that editing a figure redraws it."""
        if not (self.methods or self.generators):
            raise InputError("This target needs runs, but no dataset under `runs` has a root.")
        if target not in self.targets():
            raise InputError(
                f"{target} has nothing to show: none of its methods under `analyses` is under "
                "`runs`, its generators are off, or a dataset has no root. See docs/paper.md."
            )
        return list(dict.fromkeys(chain(self.code(target), *files)))

    def _trials(self, analysis: str, pairs: Iterable[Iterable[str]]) -> list[tuple[str, str, str]]:
        shown = self.analyses[analysis]
        return [(s, method, target) for s, target in pairs for method in shown.get(s, ())]

    def _shown(self, analysis: str) -> dict[str, list[str]]:
        lists = dict(self.settings.analyses)
        named = list(lists[analysis])
        if analysis == "findings":
            elsewhere = {method for methods in lists.values() for method in methods}
            named += [method for method in self.settings.methods if method not in elsewhere]
        # A retraining variant says nothing without a run to compare it with.
        fewest = 2 if analysis == "retraining" else 1
        shown = {name: [m for m in named if m in trained] for name, trained in self.methods.items()}
        return {name: methods for name, methods in shown.items() if len(methods) >= fewest}
