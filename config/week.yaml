# Every method in what eight GPUs are estimated to finish in seven days. After the pilot,
# `tadect plan --configfile config/week.yaml` says what it takes on yours; the week has 1,344 hours.
name: week
caveat: Shortened to fit a week, with fewer seeds and far fewer steps than the paper's.
seeds: [1, 2, 3]

training:
  steps: { cxr: 18000, ct: 4500 }
  warmup_steps: { cxr: 900, ct: 225 }
  validate_every: { cxr: 1000, ct: 500 }

generator_defaults:
  seeds: [1]
