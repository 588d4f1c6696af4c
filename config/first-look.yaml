# After another overlay: only the paper's main comparison. The full config reuses these runs.
runs:
  chexpert: []
  mimic: [tadect, direct]
  ctrate: []
generator_defaults: { enabled: false }
