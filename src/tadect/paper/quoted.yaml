# Figures quoted from the TA-DECT paper. They appear only in columns whose names say so.
table5:
  chexpert:
    hold-out: { studies: 4800, evaluable: 48384, positive: 16080, negative: 32304 }
  mimic:
    curated: { studies: 3269, evaluable: 45766, positive: 20438, negative: 25328 }
  ctrate:
    released labels: { studies: 1530, evaluable: 45870, positive: 15290, negative: 30580 }
