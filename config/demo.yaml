# Phantom radiographs and small models, on a laptop's CPU. Downloads nothing.
name: demo
seeds: [1, 2]

datasets:
  mimic: { root: null, reports: null, phantoms: &phantoms { studies: 2000, size: 128 } }
  mscxr: { root: null, phantoms: *phantoms }
  chexpert: { root: null, reports: null, test_set: null, phantoms: { studies: 200, size: 128 } }
  vindr: { root: null, phantoms: { studies: 100, size: 128 } }
  ctrate: { root: null, phantoms: { studies: 60, size: 64 } }

splits:
  validation_share: 0.2
  holdout_studies: 20

cache:
  shards: { chexpert: 1, mimic: 2, vindr: 1, ctrate: 1 }

runs:
  chexpert: []
  mimic: [tadect, direct]
  ctrate: []

images:
  size: 72
  slices: { ct: 8 }

model:
  vision: # 9 x 9 patches; from scratch, convolutions learn in far fewer steps than a ViT
    architecture: resnet10t
    weights: null
    options: { channels: [16, 32, 32, 48], stem_width: 16, output_stride: 8, norm_layer: groupnorm1 }
  decoder:
    weights: null
    shape:
      vocab_size: 400
      hidden_size: 64
      intermediate_size: 128
      num_hidden_layers: 2
      num_attention_heads: 4
      num_key_value_heads: 2
  lora: { rank: 8, alpha: 16 }
  cross_attention: { every: 1, heads: 4, head_width: 16 }

training:
  steps: 600
  batch: 16
  micro_batch: 16
  learning_rate: 0.002
  warmup_steps: 30
  report_tokens: 32
  gradient_checkpointing: false
  validate_every: 300

decoder_pretraining:
  steps: 200
  batch: 32
  learning_rate: 0.003
  warmup_steps: 20
  weight_decay: 0.01
  clip_norm: 1.0
  validate_every: 100
  report_tokens: 32

resources:
  light: { mem_mb: 1000 }
  train: { threads: 1, mem_mb: 2000, minutes: 20 }
  predict: { threads: 1, mem_mb: 2000, minutes: 20 }
