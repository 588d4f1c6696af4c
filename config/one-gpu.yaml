# The paper's models, BiomedCLIP and Mistral-7B, for a user's own manifest on one 24 GB card:
#   tadect init study --manifest reports.csv --configfile config/one-gpu.yaml
# No GPU has run it yet. `tadect plan` estimates its memory, and `tadect check` compares the card.
name: one-gpu
seeds: [1]

cluster: { gpu_memory_gb: 24 }

datasets:
  manifest: { root: manifest.csv }

splits: { validation_share: 0.15 }

runs: { chexpert: [], mimic: [], ctrate: [], manifest: [guided, tadect] }

images: { size: { cxr: 448, ct: 224 } }

model:
  decoder:
    load_in_4bit: false # true saves memory and is slower; it needs `pip install bitsandbytes`

training:
  steps: 2000
  batch: 16
  micro_batch: { cxr: 8, ct: 2 }
  warmup_steps: 100
  validate_every: 250

generator_defaults: { seeds: [1] }

analyses:
  findings: [guided, tadect]

evidence: { fine_grids: [] }

resources:
  train: { threads: 4, mem_mb: 32000 }
  predict: { threads: 4, mem_mb: 32000 }
