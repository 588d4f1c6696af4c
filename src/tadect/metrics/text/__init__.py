"""The field's text metrics, as sums over studies, so that the bootstrap can draw from them.

They equal `pycocoevalcap`'s with one reference for each study.
"""

Words = list[str]
