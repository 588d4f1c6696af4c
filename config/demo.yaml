# The whole paper on phantoms with small models, on a laptop's CPU. Downloads nothing.
name: demo
seeds: [1, 2]

datasets:
  mimic: { root: null, reports: null, phantoms: &phantoms { studies: 2000, size: 128 } }
  mscxr: { root: null, phantoms: *phantoms }
  chexpert: { root: null, reports: null, test_set: null, phantoms: *phantoms }
  vindr: { root: null, phantoms: { studies: 300, size: 128 } }
  ctrate: { root: null, phantoms: { studies: 1200, size: 72 } }

splits:
  validation_share: 0.2
  holdout_studies: 200

cache:
  shards: { chexpert: 1, mimic: 2, vindr: 1, ctrate: 1 }

methods:
  slices64: { images: { slices: 4 } } # twice the others', as in the paper

images:
  size: 48
  slices: { ct: 2 }

model:
  vision: # 6 x 6 patches; from scratch, convolutions learn in far fewer steps than a ViT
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
  summary_tokens: 32

objective:
  # 13 of CT-RATE's 18 labels are never planted, and would take nearly all of Eq. 3's weight.
  prevalence_epsilon: { cxr: 0.001, ct: 0.1 }

training:
  steps: { cxr: 700, ct: 800 }
  batch: 16
  micro_batch: 16
  learning_rate: 0.001
  warmup_steps: 30
  report_tokens: 32
  gradient_checkpointing: false
  validate_every: 400

decoder_pretraining:
  steps: 200
  batch: 32
  learning_rate: 0.003
  warmup_steps: 20
  weight_decay: 0.01
  clip_norm: 1.0
  validate_every: 100
  report_tokens: 32

evidence:
  fine_studies: 8

resources:
  light: { mem_mb: 1000 }
  train: { threads: 1, mem_mb: 2000, minutes: 20 }
  predict: { threads: 1, mem_mb: 2000, minutes: 20 }
