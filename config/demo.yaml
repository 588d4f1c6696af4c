# Phantom radiographs and small models, on a laptop's CPU. Downloads nothing.
name: demo
seeds: [1, 2]

datasets:
  mimic: { root: null, reports: null, phantoms: &phantoms { studies: 2000, size: 128 } }
  mscxr: { root: null, phantoms: *phantoms }

runs:
  mimic: [tadect, direct]
  ctrate: []

images:
  size: 72

model:
  vision: # a ViT on a small convolutional stem, with 9 x 9 patches
    architecture: vit_tiny_r_s16_p8_224
    weights: null
    options: { img_size: 72, patch_size: 2, embed_dim: 48, depth: 2, num_heads: 2 }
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
  steps: 500
  batch: 16
  micro_batch: 16
  learning_rate: 0.003
  warmup_steps: 30
  report_tokens: 32
  gradient_checkpointing: false
  validate_every: 250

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
