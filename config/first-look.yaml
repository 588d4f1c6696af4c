# After another overlay: the paper's main comparison, and `guided`.
# The full config reuses these runs.
runs:
  chexpert: []
  mimic: [tadect, direct, guided]
  ctrate: []
generator_defaults: { enabled: false }
