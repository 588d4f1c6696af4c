# E1's cues. `_before` cues act on the rest of their clause, `_after` cues on what precedes them.

clause_breaks:
  - but
  - however
  - although
  - though
  - except
  - otherwise
  - whereas
  - there (is|are)(?! no)

cues:
  # Not negations, though they start like one.
  harmless:
    - (no|without) (significant |interval |appreciable )*(change|increase|decrease|improvement)
    - not (significantly )?changed
    - (partial(ly)?|nearly|not) (resolved|resolution)
  hedge_before:
    - (cannot|can not|difficult to) (\w+ly )?(exclude|rule out)
    - rule out
  hedge_after: ['(cannot|can not|not) (be )?(\w+ly )?(be )?(excluded|ruled out)']
  negation_after:
    - (not|no longer) (\w+ly )?(seen|identified|present|visualized|visible|evident|appreciated)
    - (has|have|is|are|was|were|been) (\w+ly )?(resolved|removed|cleared|absent)
  negation_before:
    - "no"
    - not
    - without
    - neither
    - (free|clear|absence|resolution|removal) of
    - negative for
    - resolved
  doubt_after:
    - (is|are) (also )?(possible|suspected|likely|questioned)
    - (may|might|could) be present
    - versus
  doubt_before:
    - may
    - might
    - could
    - possibl[ey]
    - probabl[ey]
    - likely
    - question(able)?
    - suspected
    - (suspicious|concerning|concern|worrisome) for
    - suggest(s|ing|ive of)
    - differential
