# Snakemake reads this by itself. After a crash, it redoes the jobs that were cut short.
rerun-incomplete: true
