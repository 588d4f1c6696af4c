# Words that show how a report is laid out. phrases.py explains the notation.

# A line that ends in one of these goes on,
unfinished: |
  ,; /; &; a; an; the; no; not; nor; or; and; of; for; with; without; in; on; at; to; by; from; any
  is; are; was; were; be; been; has; have; may; might; could; cannot; can; versus; vs; out; than
  represent[s|ing]; reflect[s|ing]; suggest[s|ing]; exclude; evaluate; assess; rule; known
  possible; probable; likely; suspected; questionable; definite; significant; evidence; longer
  left; right; bilateral; focal; acute; large; small; new; pleural; pulmonary; cardiac; lobe; lower
# and so does one whose next line starts with one of these.
continuing: |
  ,; or; nor; and; of; for; with; without; is; are; was; were; has; have; may; might; could; cannot
  to; versus; vs; which; that; not; seen; identified

# Where capitals say nothing, a line break between these two kinds of word ends a sentence.
closing: |
  effusion[s]; pneumothora(x|ces); consolidation[s]; edema; pneumonia; atelectasis; cardiomegaly
  opacit(y|ies); infiltrate[s]; nodule[s]; mass[es]; fracture[s]; disease; process; findings
  abnormalit(y|ies); seen; identified; noted; present; limits
  excluded; none; unchanged; change
opening: |
  a; no; there; the; heart; lungs; cardiac; mediastin(um|al); cardiomegaly; left; right; bilateral
  bibasilar; small; mild; moderate; large; severe; stable; new; possible; pleural; pulmonary
  pneumothorax; pneumonia; atelectasis; consolidation; edema; effusion; fracture; endotracheal

# Telling a referral's later sentences from findings that have no heading.
clues:
  asking: |
    ?; eval[uate]; assess; check; rule out; r / o; please; query; question; look for; concern for
    year[s] old; y / o; yo; history; hx; h / o; pmh; known; present(s|ing|ed) with; complain(s|ing)
    admitted; cough; fever[s]; dyspnea; sob; shortness of breath; pain; hypoxi(a|c); leukocytosis
  describing: |
    is; are; has; have; no; there; seen; noted; heart; lung[s]; left; right; bilateral; bibasilar
    small; mild; moderate; large; stable; new; unchanged; cannot; not; may
