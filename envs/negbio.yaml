# What NegBio's MIMIC-CXR branch runs on. The branch itself is not a package: see
# docs/external-tools.md.
channels:
  - conda-forge
dependencies:
  - python=3.6
  - docopt=0.6.2
  - jpype1=0.6.3
  - networkx=2.2
  - nltk=3.4.4
  - nltk_data=2019.07.04
  - numpy=1.16
  - openjdk=8
  - pandas=0.25
  - ply=3.11
  - pyyaml=5.1
  - tqdm
  - pip
  - pip:
      - bioc==1.3.1
      - bllipparser==2016.9.11
      - pystanforddependencies==0.3.1
