# NADM's Table 7, on R2Gen's split of IU X-ray and under its protocol: `make published`.
# R2Gen, R2GenCMN and NADM keep the published settings of config.yaml, which need a GPU.
# published-cpu.yaml shrinks them. docs/results.md has the table and lists each departure.
name: published
seeds: [1]

datasets:
  iu: { root: data/openi, split_file: data/openi/annotation.json }

runs: { chexpert: [], mimic: [], ctrate: [], iu: [tadect, guided] }

generator_defaults:
  seeds: [1]
  training: { validations: 100 } # one an epoch, as in their sources
  decoding: { candidates: 128 }

generators:
  nadm_code: { datasets: [iu], compared: true } # NADM as its authors' released code has it

# TA-DECT's paper has no settings for this dataset, so it and `guided` are small on any machine.
methods:
  tadect: { decoding: { candidates: 128 } }
  guided:
    model: { visual_tokens: 0 }
    objective:
      counterfactual_weight: 0
      completeness_weight: 0
      place_weight: 0.2
      report_label_weight: 1
    training: { steps: 1200, abnormal_repeats: 1 }

images: { size: 168 }
labels: { section: findings }

model:
  vision: { weights: facebook/dinov2-small, layers: 6, cache_tokens: true }
  probe_grid: 5
  logit_scale: 0.5
  decoder:
    weights: null
    shape:
      vocab_size: 1500
      hidden_size: 128
      intermediate_size: 256
      num_hidden_layers: 2
      num_attention_heads: 4
      num_key_value_heads: 4
  train_decoder: true
  lora: { rank: 1, alpha: 1, dropout: 0 }
  cross_attention: { every: 1, heads: 4, head_width: 32 }
  visual_tokens: 9
  summary_tokens: 32

revisions:
  facebook/dinov2-small: ed25f3a31f01632728cabb09d1542f84ab7b0056

training:
  steps: 900
  batch: 32
  micro_batch: 32
  learning_rate: 0.002
  warmup_steps: 30
  report_tokens: 96
  tokens_in_a_pass: 128
  gradient_checkpointing: false
  validate_every: 1200 # only the last step, since the head's F1 says nothing of the decoder
  augmentation: { degrees: 0, shift: 0, zoom: 0, contrast: 0 }

decoder_pretraining:
  steps: 300
  batch: 32
  learning_rate: 0.003
  warmup_steps: 20
  weight_decay: 0.1
  clip_norm: 1.0
  validate_every: 100
  report_tokens: 96

decoding: { max_tokens: 96 }

resources:
  light: { mem_mb: 2000 }
  train: { mem_mb: 16000 }
  predict: { mem_mb: 16000 }
