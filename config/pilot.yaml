# The real data and models, through every rule, on a few studies for a few steps. Run it first:
#   snakemake --profile slurm all --configfile config/pilot.yaml
name: pilot
caveat: A pilot of a few steps on a few studies. Its numbers mean nothing.
seeds: [1]

splits:
  most_studies: 128

cache:
  shards: { chexpert: 1, mimic: 1, vindr: 1, ctrate: 8 }
  max_excluded_share: 0.05

# The methods that take the most memory, and one to compare with.
runs:
  chexpert: [tadect]
  mimic: [tadect, direct]
  ctrate: [tadect, slices64]

training:
  steps: { cxr: 20, ct: 6 }
  warmup_steps: 2
  validate_every: { cxr: 10, ct: 3 }

evidence:
  fine_studies: 2

cluster:
  checkpoint_minutes: 1

resources:
  light: { minutes: 60 }
  train: { minutes: 60 }
  predict: { minutes: 30 }
