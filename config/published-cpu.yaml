# An overlay on published.yaml, for two cores. docs/results.md gives the reasons.
caveat: >-
  R2Gen, R2GenCMN and NADM have half their published width, a frozen encoder and a shorter schedule.

generator_defaults:
  images: { size: 168, crop: null }
  decoding: { candidates: 1 }
  training: { cpu_bf16: true }

generators:
  r2gen:
    vision: &encoder { weights: facebook/dinov2-small, layers: 6, cache_tokens: true }
    token_grid: 5
    model: &half { width: 256, feed_forward: 256, dropout: 0, grid_dropout: 0.1 }
    by_dataset: { iu: { training: { epochs: 30, validations: 30, learning_rate: 0.0005 } } }
  r2gencmn:
    vision: *encoder
    token_grid: 5
    model: { <<: *half, memory: 256 }
    by_dataset: { iu: { training: { epochs: 40, validations: 40 } } }
  nadm:
    vision: *encoder
    token_grid: 5
    model:
      <<: *half
      feed_forward: 512
      memory: 50 # twice the 25 patches, as in the paper
      word_weights: [1.502, 1.196, 0.993, 0.691] # as in the released code
    training: { batch: 16, micro_batch: 16, augmentation: &none { degrees: 0, shift: 0 } }
    by_dataset: { iu: { training: { epochs: 24, validations: 24, learning_rate: 0.0005 } } }
    decoding: { candidates: 64 }
  nadm_code:
    model: { branch_layers: 1, grid_dropout: 0.1, encoder_dropout: 0, output_dropout: 0 }
    # Its reports soon grow too long, so the schedule is short and the validations are close.
    training: { epochs: 3, validations: 12, augmentation: { <<: *none, zoom: 0 } }
    decoding: { candidates: 1 }
  nadm_no_bio: { vision: { layers: null } } # not run here, but checked with this encoder

resources:
  train: { threads: 1, mem_mb: 4000 }
  predict: { threads: 1, mem_mb: 4000 }
