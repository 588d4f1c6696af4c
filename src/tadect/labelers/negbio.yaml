# E2's word classes. A determiner governs the phrases after it, a predicate the subject before it,
# and a boundary ends either. Where two start at one word, the earlier class wins.

neutral_predicate:
  - (is|are|has|have) (not (\w+ly )?changed|(nearly|partially|not) resolved)
uncertain_predicate:
  - ((is|are) )?(cannot|can not|not) (be )?(\w+ly )?(be )?(excluded|ruled out)
  - (is|are) (also )?(possible|suspected|likely|a consideration)
  - (may|might|could) be present
negative_predicate:
  - ((is|are|was|were) )?(not|no longer) (\w+ly )?(seen|identified|present|visuali[sz]ed|visible|evident|demonstrated)
  - (is|are|was|were|has|have) (been )?(\w+ly )?(resolved|removed|absent|cleared)

boundary:
  - (no|without) (\w+ ){0,2}(change|increase|decrease|improvement)
  - but
  - however
  - although
  - except
  - which
  - while
  - with(?! no)
  - ", (and )?(a|an|the|there|stable|persistent|unchanged|new|mild|moderate|small)"
  - is
  - are
  - was
  - were
  - remains?
  - persists?
  - ":"

uncertain_determiner:
  - (cannot|can not|difficult to) (\w+ly )?(exclude|rule out)
  - (may|might|could|likely|probably) (also )?(be|represents?|reflects?|indicates?)
  - possibl[ey]
  - probable
  - questionable
  - suspected
  - (suspicious|concerning|worrisome) for
  - suggestive of
  - (compatible|consistent) with (early|developing)
  - versus
negative_determiner:
  - "no"
  - nor
  - not
  - without
  - (free|clear|absence|resolution|removal) of
  - negative for
