# The paper's directional claims. An entry stands for every combination of its lists: each of
# `methods` has `higher` or `lower` scores than each of `against`, or than 0, at each `where`.
# Those about outside methods are not here.
- section: "4.4"
  analysis: anchors
  methods: [tadect]
  against: [direct]
  where: [chexpert, mimic, ctrate]
  higher: [f1, selectivity]
  lower: [miss, unsupported, ece]
- section: "4.4"
  analysis: anchors
  methods: [tadect]
  against: [no_dual, single, grounding]
  where: [chexpert, mimic]
  higher: [f1]
  lower: [miss, unsupported]

- section: "4.6"
  analysis: thresholds
  methods: [threshold 0.7]
  against: [threshold 0.3]
  where: [chexpert, mimic, ctrate]
  lower: [unsupported]
- section: "4.6"
  analysis: anchors
  methods: [mixed_grid]
  against: [tadect]
  where: [mimic, ctrate]
  higher: [selectivity]
- section: "4.6"
  analysis: anchors
  methods: [slices64]
  against: [tadect]
  where: [ctrate]
  higher: [f1]

- section: "4.7"
  analysis: boxes
  methods: [tadect]
  against: [direct]
  where: [mimic to mscxr]
  higher: [pga, selectivity, support]
- section: "4.7"
  analysis: boxes
  methods: [tadect]
  against: [direct]
  where: [mimic to vindr]
  higher: [iou, selectivity, support]
- section: "4.7"
  analysis: boxes
  methods: [no_cf]
  against: [tadect]
  where: [mimic to mscxr, mimic to vindr]
  lower: [selectivity]

- section: "4.8"
  analysis: anchors
  methods: [no_cf]
  against: [tadect]
  where: [chexpert, mimic, ctrate]
  lower: [selectivity]
- section: "4.8"
  analysis: anchors
  methods: [no_comp]
  against: [tadect]
  where: [chexpert, mimic, ctrate]
  higher: [miss]
- section: "4.8"
  analysis: anchors
  methods: [no_dual, single, no_mask]
  against: [tadect]
  where: [chexpert, mimic]
  higher: [disagreement]
- section: "4.8"
  analysis: anchors
  methods: [no_mask]
  against: [tadect]
  where: [chexpert, mimic]
  lower: [f1]

- section: "4.9"
  analysis: shifts
  methods: [tadect, direct]
  where: [mimic to chexpert, chexpert to mimic, mimic to ctrate, ctrate to chexpert]
  lower: [delta_f1]
# The paper says "in several settings", and these are the ones that its Table 9 bears out.
- section: "4.9"
  analysis: shifts
  methods: [tadect]
  against: [direct]
  where: [mimic to chexpert, mimic to ctrate, ctrate to chexpert]
  higher: [delta_f1]

- section: "4.10"
  analysis: gaming
  methods: [truncated, hedged, shrunk]
  where: [chexpert, mimic, ctrate]
  higher: [delta_miss]
