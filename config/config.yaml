# The paper's settings. An overlay states only what differs:
#   snakemake --configfile config/demo.yaml -c2 all
# docs/configuration.md explains each key. "Ours" marks a value that the paper leaves open.

name: paper
seeds: [1, 2, 3, 4, 5]

# For `snakemake --profile slurm`; see docs/cluster.md. Null leaves the choice to SLURM.
cluster:
  account: null
  partition: null
  gpu_partition: null # if not the same
  gpu_type: null # as in --gpus=h100:1
  longest_minutes: 1440 # the partitions' time limit; a longer training goes on in further jobs
  gpus: 1 # for one training, on each node
  nodes: 1
  shard_decoder: false # FSDP2, for cards that are too small for the decoder
  checkpoint_minutes: 15
  warning_seconds: 600 # before the limit; it must cover a step, a validation and a checkpoint
  stage_to: null # a node's own disk for the image cache, such as $TMPDIR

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
  chexpert: [tadect, direct, no_dual, single, no_mask, no_cf, no_comp, grounding, blank_negative]
  mimic:
    [tadect, direct, no_dual, single, no_mask, no_cf, no_comp, grounding, mixed_grid, blank_negative]
  ctrate: [tadect, direct, no_cf, no_comp, mixed_grid, slices64]

# A method lists how it differs from the five sections that follow.
methods:
  tadect: {}
  direct: { model: { summary_tokens: 0 } }
  no_dual: { objective: { minimax_weight: 0 } }
  single: { objective: { extractors: [chexpert] } }
  no_mask: { objective: { anchor_gate: false } }
  no_cf: { objective: { counterfactual_weight: 0 } }
  no_comp: { objective: { completeness_weight: 0 } }
  grounding: { objective: { minimax_weight: 0, completeness_weight: 0 } }
  mixed_grid: { objective: { counterfactual: { grids: [3, 7] } } }
  slices64: { images: { slices: 64 } }
  blank_negative: { labels: { blanks: negative } } # our control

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
    options: {}
    frozen: []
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

# The commits to fetch. A model that is not listed is fetched as it is that day.
revisions:
  microsoft/BiomedCLIP-PubMedBERT_256-vit_base_patch16_224: 9f341de24bfb00180f1b847274256e9b65a3a32e
  mistralai/Mistral-7B-v0.1: 27d67f1b5f57dc0953326b2601d68371d40ea8da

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
  gradient_checkpointing: true # on the fast path, only as far as memory demands
  path: fast # or plain, for the same objective; see docs/performance.md
  tokens_in_a_pass: 256 # of the fast decode, drafts included; 1 turns speculation off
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

# Which of the trained methods each analysis shows. One that none names joins `findings`.
analyses:
  findings: [tadect, direct, no_dual, single, grounding, blank_negative] # Tables 3, 4; Figure 2
  rescoring: [tadect, direct, blank_negative] # Table 6
  retraining: [tadect, mixed_grid, slices64] # Table 6
  evidence: [tadect, direct, no_cf, grounding] # Table 7, Figure 3
  ablations: [tadect, no_dual, no_cf, no_comp, single, no_mask, direct] # Table 8
  shifts: [tadect, direct] # Table 9, Figure 4
  gaming: [tadect] # Figure 5
  cases: [tadect] # Table 10, Figure 6

rescoring:
  thresholds: [0.3, 0.5, 0.7]

evidence:
  boxes: { mimic: [mscxr, vindr] } # whose runs are tested on which boxes
  fine_grids: [7, 16]
  fine_studies: 200 # ours

shifts:
  pairs: [[mimic, chexpert], [chexpert, mimic], [mimic, ctrate], [ctrate, chexpert]]
  severities: { mild: 0.78, moderate: 1.0, severe: 1.28 }
  degradation: { gamma: 0.4, blur: 0.005, noise: 0.04 } # ours: what a severity multiplies

gaming: # ours
  kept_share: 0.5
  shrinkage: 0.7 # kappa

review:
  studies: 20
  sheet: null # the review sheet, once a person has filled it in

# Outside tools: see docs/external-tools.md. A null labeler is our built-in one.
labelers: { chexpert: null, negbio: null }
scorers: { radgraph: null, chexbert: null }

# Requests, not measurements; a training's are for each GPU. Changing them reruns nothing.
resources:
  light: { threads: 1, mem_mb: 8000, minutes: 120 }
  train: { threads: 8, mem_mb: 64000, minutes: 10080 }
  predict: { threads: 8, mem_mb: 64000, minutes: 480 }
