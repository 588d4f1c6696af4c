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

generator_defaults:
  seeds: [1]
  training: { steps: 12, validations: 1 }

# Of NADM's variants, one for each of its targets.
generators:
  nadm_no_bio: &off { enabled: false }
  nadm_no_ape: *off
  nadm_no_we: *off
  nadm_abnormal_only: *off
  nadm_cut_normal: *off
  nadm_cut_report: *off
  nadm_memory1: *off
  nadm_memory3: *off
  nadm_memory4: *off
  nadm_code: *off
  r2gengpt: { datasets: [mimic], training: { validations: 1 } }
  continual: { datasets: [mimic] }

evidence:
  fine_studies: 2

cluster:
  checkpoint_minutes: 1

resources:
  light: { minutes: 60 }
  train: { minutes: 60 }
  predict: { minutes: 30 }
