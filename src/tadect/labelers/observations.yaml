# How reports name things. Each entry is a regular expression over whole words, in any case.
# Both labelers share these names, as they did when MIMIC-CXR-JPG was labelled.

findings:
  enlarged_cardiomediastinum: [mediastinal (widening|enlargement)]
  cardiomegaly: [cardiomegaly, cardiac enlargement]
  lung_opacity:
    - opacit(y|ies)
    - opacifications?
    - infiltrat(es?|ions?)
    - air ?space (disease|process)
  lung_lesion:
    - nodules?
    - mass(es)?(?! effect)
    - nodular densit(y|ies)
    - metastas[ei]s
  edema:
    - o?edema
    - (vascular|pulmonary) congestion
  consolidation:
    - consolidat(ions?|ive|ed)
  pneumonia:
    - (broncho)?pneumonias?
    - infection
    - infectious process
  atelectasis:
    - atelecta(s[ei]s|tic)
    - (lobe|lobar|lung) collapse
  pneumothorax:
    - (hydro|hemo)?pneumothora(x|ces|xes)
  pleural_effusion:
    - effusions?
    - pleural fluid
  pleural_other:
    - pleural (thickening|scarring|plaques?)
    - fibrothorax
  fracture:
    - fractur(es?|ed)
  support_devices:
    - tubes?
    - catheters?
    - picc
    - (central|venous|jugular|subclavian) lines?
    - pacemakers?
    - a?icd
    - defibrillator
    - stents?
    - drains?
    - port
  other_diseases: # outside the 14 observations; these only cancel No Finding
    - emphysema(tous)?
    - copd
    - hyper(expan|inflat)(ded|sion|ed|ion)
    - hernia
    - fibrosis
    - scarring
    - bronchiectasis
    - (lymph)?adenopathy
    - granuloma(s|tous)?
    - scoliosis
    - pneumoperitoneum
    - pericardial effusions?

# These hold one of the names above, yet are not that finding.
decoys:
  - joint effusions?
  - (soft tissue|subcutaneous) o?edema
  - collapsed vertebra

# An organ is a finding or its denial, by the size word that goes with it.
organs:
  cardiomegaly:
    - heart(?! (failure|border))
    - cardiac (silhouette|size|contours?|shadow)
  enlarged_cardiomediastinum:
    - mediastinum
    - (cardio ?)?mediastinal (and hilar )?(silhouettes?|contours?)
normal_size:
  - normal
  - unremarkable
  - not (\w+ly )?(enlarged|widened)
large_size: [enlarged, enlargement, widened, widening, prominent, borderline]

# A sentence under one of these headings asks a question and reports nothing.
referral_headings:
  - indications?
  - (clinical )?history
  - reason for exam(ination)?
  - comparisons?
report_headings:
  - findings?
  - impressions?
  - conclusions?
