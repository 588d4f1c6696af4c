# Every rule, on a few phantoms for a few steps.
name: smoke
caveat: A smoke test. Its numbers mean nothing.
seeds: [1]

datasets:
  mimic: { root: null, reports: null, phantoms: &phantoms { studies: 80, size: 48 } }
  mscxr: { root: null, phantoms: *phantoms }
  chexpert: { root: null, reports: null, test_set: null, phantoms: { studies: 60, size: 48 } }
  vindr: { root: null, phantoms: { studies: 20, size: 48 } }
  ctrate: { root: null, phantoms: { studies: 40, size: 32 } }

splits:
  validation_share: 0.3
  holdout_studies: 6

cache:
  shards: { chexpert: 1, mimic: 2, vindr: 1, ctrate: 1 }
  max_excluded_share: 0.05

runs:
  chexpert: [tadect]
  mimic: [tadect, direct]
  ctrate: [tadect, slices64]

methods:
  slices64: { images: { slices: 8 } }

analyses:
  evidence: [tadect]
  ablations: [tadect]
  shifts: [tadect]

evidence:
  fine_studies: 2

shifts:
  pairs: [[mimic, chexpert], [mimic, ctrate], [ctrate, chexpert]]

images:
  size: 48
  slices: { ct: 4 }

model:
  vision:
    weights: null
    options: { embed_dim: 16, depth: 1, num_heads: 2 }
  decoder:
    weights: null
    shape:
      vocab_size: 400
      hidden_size: 32
      intermediate_size: 64
      num_hidden_layers: 2
      num_attention_heads: 2
      num_key_value_heads: 1
  lora: { rank: 2, alpha: 4 }
  cross_attention: { every: 2, heads: 2, head_width: 8 }

training:
  steps: 4
  batch: 4
  micro_batch: { cxr: 4, ct: 2 }
  learning_rate: 0.003
  warmup_steps: 1
  report_tokens: 16
  validate_every: 2

decoder_pretraining:
  steps: 40
  batch: 8
  learning_rate: 0.01
  warmup_steps: 2
  weight_decay: 0.01
  clip_norm: 1.0
  validate_every: 40
  report_tokens: 16

decoding:
  max_tokens: 16

scoring:
  bootstrap_draws: 100

resources:
  light: { mem_mb: 1000 }
  train: { threads: 1, mem_mb: 2000, minutes: 10 }
  predict: { threads: 1, mem_mb: 2000, minutes: 10 }
