# After config/open.yaml, for `make real`: one seed of `guided`. The full config reuses this run.
seeds: [1]
runs: { iu: [guided] }
generator_defaults: { enabled: false }

resources: # the one run has the machine to itself
  train: { threads: 8 }
  predict: { threads: 8 }
