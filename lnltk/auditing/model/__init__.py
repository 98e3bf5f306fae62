"""The audit's model, and what can be said of its accuracy.

`cross_fitting` predicts each checked row with a model that learnt neither the row nor its answer.
`accuracy` turns those predictions into figures with intervals. `held_out_scores` scores the model
on the validation and test rows.
"""
