# radgraph calls tokenizer methods that transformers 5 removed, so it cannot share our environment.
channels:
  - conda-forge
dependencies:
  - python=3.11
  - pip
  - pip:
      - radgraph==0.1.18
      - transformers==4.57.6
