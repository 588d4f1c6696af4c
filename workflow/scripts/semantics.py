from pathlib import Path

from tadect.cli.jobs import cohort_of, first_of, logged_to
from tadect.config.labelers import RadgraphSettings
from tadect.methods.generator.semantics import write_semantics
from tadect.models.hub import fetched

with logged_to(snakemake.log[0]):
    radgraph, judge = snakemake.params.radgraph, snakemake.params.judge
    receipt = first_of(snakemake.input.judge)
    write_semantics(
        cohort_of(snakemake),
        snakemake.wildcards.section,
        Path(snakemake.output[0]),
        radgraph and RadgraphSettings(**radgraph),
        judge and (judge, fetched(receipt) if receipt else Path(judge).expanduser()),
        snakemake.threads,
    )
