"""The terms of Eq. 9. Each returns one value for each example, [B]; `total` weighs and adds them.

`logits` are those of the global slots, [B, concept], unless a term says otherwise, and `states`
holds the labels' `State` values in the same shape.
"""
