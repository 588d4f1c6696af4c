"""What the tables say of a method on held-out boxes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from tadect.analysis.measures import COMPONENTS, Measured, quality, selectivity
from tadect.analysis.results import Results
from tadect.datasets.boxes import CORNERS
from tadect.metrics.classification import means_of
from tadect.metrics.fixed_point import fixed_point_pga
from tadect.schema.concepts import NO_FINDING, in_inventory_order
from tadect.schema.errors import InputError
from tadect.schema.paths import on
from tadect.schema.stored_run import StoredRun

LOCALISATION = ("pga", "iou", "peak_patch")
FIXED_POINT = "fixed_point"
BASELINES = ("centre", "chance", FIXED_POINT)


@dataclass(frozen=True)
class BoxTest:
    results: Results
    trained_on: str
    dataset: str
    method: str

    @property
    def runs(self) -> list[StoredRun]:
        return self.results.runs(self.trained_on, self.method, on(self.dataset))

    def localisation(self, baseline: str = "") -> Measured:
        """Over images and findings: the model's, or the `centre_` or `chance_` baseline's."""
        rows, values = self.stored("saliency", [baseline + name for name in LOCALISATION])
        return self._means(rows, values, LOCALISATION)

    def fixed_point(self) -> Measured:
        """Return the PGA of the best fixed point for each finding, fitted on other patients."""
        rows, values = self._pointing(FIXED_POINT)
        return self._means(rows, values, ["pga"])

    def pga_by_finding(self, baseline: str | None = None) -> Measured:
        """Return each boxed concept's PGA: the model's, or that of one of `BASELINES`."""
        rows, values = self._pointing(baseline)
        own = {c: (rows["concept"] == c).to_numpy() for c in in_inventory_order(rows["concept"])}
        return {c: self._means(rows[at], values[:, at], ["pga"])["pga"] for c, at in own.items()}

    def selectivity(self, by_concept: bool = False) -> Measured:
        rows, values = self.stored("box_occlusion", COMPONENTS)
        own = pd.get_dummies(rows["concept"]).to_numpy()
        return selectivity(self.results, values[:, :, None], rows, own, by_concept)

    def contrast(self) -> Measured:
        """The global probability's drop under the true box, less that under its control."""
        rows, values = self.stored("box_occlusion", ["clean", "box_hidden", "control_hidden"])
        drops = values[..., :1] - values[..., 1:]
        values = np.concatenate([drops, drops[..., :1] - drops[..., 1:]], axis=-1)
        return self._means(rows, values, ("box_drop", "control_drop", "box_contrast"))

    def support(self) -> Measured:
        """The share of positive labels that are asserted. No Finding has no evidence to link."""
        predicted = set(self.runs[0].record()["concepts"]) - {NO_FINDING}
        reference = self.results.reference(self.dataset).only(predicted)
        scored = self.results.native(reference, self.method, self.runs)
        return {"support": quality(self.results, scored)["recall"]}

    def measured(self) -> Measured:
        return self.localisation() | self.selectivity() | self.contrast() | self.support()

    def stored(self, kind: str, names: Sequence[str]) -> tuple[pd.DataFrame, np.ndarray]:
        """The rows that every seed must have, and the named columns as [seed, row, name]."""
        tables, keys = [run.read(kind) for run in self.runs], ["image_id", "concept"]
        for run, rows in zip(self.runs, tables, strict=True):
            if not rows[keys].equals(tables[0][keys]) or rows[list(names)].isna().any(axis=None):
                raise InputError(
                    f"{run.folder} lacks values for some boxes, or has other boxes than "
                    f"{self.runs[0].folder}. Run again with `--forcerun probe_boxes`."
                )
        return tables[0], np.array([rows[list(names)] for rows in tables], float)

    def _pointing(self, baseline: str | None) -> tuple[pd.DataFrame, np.ndarray]:
        """Return a row for each image and finding, and its PGA as [seed, row, 1]."""
        if baseline != FIXED_POINT:
            return self.stored("saliency", [f"{baseline}_pga" if baseline else "pga"])
        rows = self.results.keep(
            (FIXED_POINT, self.runs[0].folder),
            lambda: fixed_point_pga(self.stored("box_occlusion", CORNERS)[0]),
        )
        return rows, rows[["pga"]].to_numpy()[None]

    def _means(self, rows: pd.DataFrame, values: np.ndarray, names: Sequence[str]) -> Measured:
        counted = np.concatenate([values, np.ones_like(values[..., :1])], axis=-1)
        return self.results.estimate(counted, rows, means_of(*names))


def box_tests(results: Results) -> Iterator[BoxTest]:
    for trained_on, methods in results.methods.items():
        for dataset in results.boxes.get(trained_on, ()):
            yield from (BoxTest(results, trained_on, dataset, method) for method in methods)
