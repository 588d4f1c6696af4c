"""The labelers' reading of generated reports, and of their references."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from tadect.datasets.cohort import Cohort
from tadect.labelers.interface import Labeler, Mention
from tadect.schema.mapping import resolve
from tadect.schema.regions import GLOBAL, Place, listed, region_named
from tadect.schema.storage import write_json
from tadect.schema.stored_run import StoredRun
from tadect.schema.tables import conform, tuple_frame
from tadect.schema.tuples import STATE_FIELDS, AtomicTuple, State


def label_reports(run: StoredRun, labelers: Mapping[str, Labeler]) -> None:
    stored = run.read("reports")
    studies, reports = list(stored["study_id"]), list(stored["report"])
    rows, places = [], []
    for name, labeler in labelers.items():
        for study, report, states in zip(studies, reports, labeler.states(reports), strict=True):
            for atom, place in report_tuples(states, labeler.mentions(report)):
                rows.append((study, name, atom))
                places.append(place)
    frame = tuple_frame(rows).assign(side=[p[0] for p in places], zone=[p[1] for p in places])
    run.write(conform(frame, "tuples"), "tuples")
    identities = {name: labeler.identity for name, labeler in labelers.items()}
    write_json(identities, run.folder / "labelers.json", "labelers")


def label_references(cohort: Cohort, folder: Path, labelers: Mapping[str, Labeler]) -> None:
    """Store the test studies' findings and impressions, and their reading, as a run's would be."""
    test = cohort.split("test").drop_duplicates("study_id")
    sections = test[["findings", "impression"]].fillna("").itertuples(index=False)
    reports = ["\n\n".join(filter(None, texts)) for texts in sections]
    references = StoredRun(folder)
    references.write(test[["study_id"]].assign(report=reports), "reports")
    label_reports(references, labelers)


def report_tuples(
    states: Mapping[str, State], mentions: Sequence[Mention]
) -> Iterator[tuple[AtomicTuple, Place]]:
    """A global tuple for each concept, naming its sides and zones, and one for each region."""
    for concept, state in states.items():
        said: dict[Place, set[State]] = defaultdict(set)
        for mention in mentions:
            if mention.concept == concept and mention.state != State.BLANK:
                for place in mention.places:
                    said[place].add(mention.state)
        by_place = {place: resolve(found) for place, found in said.items()}
        # "No right effusion. Left effusion." has an effusion on the left alone.
        denied = state == State.NEGATIVE
        agreeing = [p for p, there in by_place.items() if (there == State.NEGATIVE) == denied]
        yield AtomicTuple(concept, GLOBAL, *STATE_FIELDS[state]), listed(agreeing)
        for place, there in by_place.items():
            if (region := region_named(*place)) != GLOBAL:
                yield AtomicTuple(concept, region, *STATE_FIELDS[there]), place
