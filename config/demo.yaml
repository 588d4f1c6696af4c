# The whole paper on phantoms with small models, on a laptop's CPU. Downloads nothing.
name: demo
seeds: [1, 2]

datasets:
  mimic: { root: null, reports: null, phantoms: &phantoms { studies: 2000, size: 128 } }
  mscxr: { root: null, phantoms: *phantoms }
  # 73% of these labels are blank, as are the real ones.
  chexpert: { root: null, reports: null, test_set: null, phantoms: { <<: *phantoms, negation_rate: 0.1 } }
  vindr: { root: null, phantoms: { studies: 300, size: 128 } }
  ctrate: { root: null, phantoms: { studies: 1200, size: 72 } }
  iu: { root: null, split_file: null, phantoms: { studies: 1000, size: 96 } }

splits:
  validation_share: 0.2
  holdout_studies: 200

cache:
  shards: { chexpert: 1, mimic: 2, vindr: 1, ctrate: 1 }

# To save time, most ablations run on one dataset. Those about blanks run where most labels are blank.
runs:
  chexpert: [tadect, direct, no_dual, blank_negative, no_dual_blank_negative]
  mimic:
    [tadect, direct, no_dual, single, no_mask, no_cf, no_comp, grounding, mixed_grid, guided]
  ctrate: [tadect, direct, no_cf, slices64]

methods:
  slices64: { images: { slices: 4 } } # twice the others', as in the paper

images:
  size: 48
  slices: { ct: 2 }

model:
  vision: &tower # 6 x 6 patches; from scratch, convolutions learn in far fewer steps than a ViT
    architecture: resnet10t
    weights: null
    options:
      &resnet { channels: [16, 32, 32, 48], stem_width: 16, output_stride: 8, norm_layer: groupnorm1 }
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

generator_defaults:
  seeds: [1]
  images: { size: 48, crop: null, slices: { ct: 2 } }
  text: { longest: 32 }
  training: { steps: 500, validations: 2, validation_studies: 100 }

generators:
  nadm:
    vision: *tower
    model:
      <<: &small { width: 48, layers: 2, heads: 4, feed_forward: 96, dropout: 0 }
      memory: 72 # twice the 36 patches, as in the paper
      top_concepts: 4
    training:
      <<: &quick
        batch: 16
        micro_batch: 16
        learning_rate: 0.001
        vision_learning_rate: null
        warmup_epochs: 1
        decay: null
        augmentation: { degrees: 5 }
      steps: &compared 1100 # the same for the models that its tables compare it with
    by_dataset: # a phantom's lateral shows no finding, and only slows learning
      iu: { images: &frontal { views: frontal }, training: { epochs: 30, learning_rate: 0.001 } }
  nadm_no_bio: { enabled: false } # no tower here is pretrained
  nadm_memory1: { model: { memory: 36 } }
  nadm_memory3: { model: { memory: 108 } }
  nadm_memory4: { model: { memory: 144 } }
  nadm_memory5: { model: { memory: 180 } }
  nadm_code: { model: { branch_layers: 1, grid_dropout: 0, encoder_dropout: 0, output_dropout: 0 } }
  r2gen:
    vision: *tower
    model: &grid { <<: *small, layers: 1, grid_dropout: 0 }
    training: { <<: *quick, steps: *compared, learning_rate: 0.002, betas: &betas [0.9, 0.98] }
    by_dataset: &cosine { iu: { images: *frontal, training: { decay: null } } }
  r2gencmn:
    vision: *tower
    model: { <<: *grid, memory: 64, top: 8 }
    training: { <<: *quick, steps: *compared }
    by_dataset: *cosine
  ct2rep:
    images: { size: 48, slices: 2, hu_window: [-1000, 400] }
    text: { longest: 32 }
    model: { <<: *grid, patch: 16, patch_slices: 2, tower_layers: 1 }
    training: { <<: *quick, steps: 1000, betas: *betas, clip_value: null, augmentation: { degrees: 0 } }
    beams: 1
  r2gengpt:
    images: { size: 48 }
    text: { longest: 32 }
    # A small frozen decoder follows 9 patches far sooner than 36, and only at a high rate.
    vision: { <<: *tower, options: { <<: *resnet, output_stride: 16 } }
    decoder: { weights: null }
    model: { prompt: <image> }
    training:
      <<: *quick
      steps: 800
      learning_rate: 0.01
      vision_learning_rate: 0.002
      betas: *betas
      warmup_epochs: 0.05
      validations: 2
      validation_studies: 100
    beams: 1
  kargen: { training: { steps: 2400 } } # at 1,000, it may still write one report for everyone
  continual:
    images: { slices: { ct: 2 } }
    model: { alignment: deep } # this tower has no attention to adapt
    training: { steps: 400 }
  llava_med: # a stand-in with random weights
    { weights: null, images: { size: 48 }, text: { longest: 32 } }

evidence:
  fine_studies: 8

resources:
  light: { mem_mb: 1000 }
  train: { threads: 1, mem_mb: 2000, minutes: 20 }
  predict: { threads: 1, mem_mb: 2000, minutes: 20 }
