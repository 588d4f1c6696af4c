# The paper's settings. An overlay states only what differs:
#   snakemake --configfile config/demo.yaml -c2 all
# docs/configuration.md explains each key. "Ours" marks a value that the paper leaves open.

name: paper
seeds: [1, 2, 3, 4, 5]

# A dataset without a root is left out, with its runs.
datasets:
  chexpert:
    root: null # CheXpert-v1.0 or CheXpert-v1.0-small, or the folder above
    reports: null # df_chexpert_plus_240401.csv, if not in the root
    test_set: null # CheXlocalize's CheXpert folder, if not in the root
  mimic:
    root: null # MIMIC-CXR-JPG 2.1.0 or 2.0.0
    reports: null # mimic-cxr-reports.zip or its unpacked folder, if not in the root
  mscxr:
    root: null
  vindr:
    root: null # from PhysioNet or from Kaggle
  ctrate:
    root: null # the folder that holds dataset/

splits:
  deoverlap: studies
  validation_share: 0.05 # ours
  holdout_studies: 4800

cache:
  shards: { chexpert: 16, mimic: 16, vindr: 8, ctrate: 128 } # any other dataset has one
  max_excluded_share: 0.01

runs:
  chexpert: [tadect, direct, no_dual, single, grounding]
  mimic: [tadect, direct, no_dual, single, grounding]
  ctrate: [tadect, direct]

# A method lists how it differs from the five sections that follow.
methods:
  tadect: {}
  direct: { model: { summary_tokens: 0 } }
  no_dual: { objective: { minimax_weight: 0 } }
  single: { objective: { extractors: [chexpert] } }
  grounding: { objective: { minimax_weight: 0, completeness_weight: 0 } }

# In these five, {cxr: a, ct: b} gives each modality its own value.
images:
  size: 448
  slices: { ct: 32 }
  hu_window: { ct: [-1000, 400] }

labels:
  blanks: excluded
  precedence: pos>uncertain>neg
  section: impression

model:
  vision:
    architecture: vit_base_patch16_224
    weights: hf-hub:microsoft/BiomedCLIP-PubMedBERT_256-vit_base_patch16_224
  decoder:
    weights: mistralai/Mistral-7B-v0.1
    shape: # read only where no weights are loaded
      model_type: mistral
      vocab_size: 32000
      hidden_size: 4096
      intermediate_size: 14336
      num_hidden_layers: 32
      num_attention_heads: 32
      num_key_value_heads: 8
  lora: { rank: 16, alpha: 32, dropout: 0.05 }
  cross_attention: { every: 4, heads: 10, head_width: 64 } # the width is ours
  visual_tokens: 256
  summary_tokens: 64
  logit_scale: 4 # ours

objective:
  minimax_weight: 0.5 # beta
  counterfactual_weight: 1.0 # gamma
  completeness_weight: 0.5 # delta
  text_weight: 1.0 # eta
  prevalence_epsilon: 0.001
  extractors: [chexpert, negbio]
  anchor_gate: true
  counterfactual:
    margin: 0.05
    stability_weight: 1.0 # lambda
    grids: [3]
    targets: region
    global_slots: untargeted

training:
  steps: { cxr: 80000, ct: 40000 }
  batch: 64
  micro_batch: { cxr: 64, ct: 8 }
  learning_rate: 0.0002
  warmup_steps: 2000
  report_tokens: 192
  gradient_checkpointing: true
  weight_decay: 0.01 # ours, as are the keys below
  clip_norm: 1.0
  validate_every: 2000
  augmentation: { degrees: 5, shift: 0.02, zoom: 0.05, contrast: 0.1 }

decoding:
  beams: 3
  max_tokens: 192

scoring:
  threshold: 0.5
  labelers: [chexpert, negbio]
  precedence: pos>uncertain>neg
  ece_bins: 15
  bootstrap_draws: 2000 # ours
  bootstrap_seed: 0

# Outside tools: see docs/external-tools.md. A null labeler is our built-in one.
labelers: { chexpert: null, negbio: null }
scorers: { radgraph: null, chexbert: null }

# Requests, not measurements. Changing them reruns nothing.
resources:
  light: { threads: 1, mem_mb: 8000, minutes: 120 }
  train: { threads: 8, mem_mb: 64000, minutes: 10080 }
  predict: { threads: 8, mem_mb: 64000, minutes: 480 }
