# A product of experts that removes only certainty. The queries are trained by cross-entropy,
# so that their guess is calibrated.
_base_ = "confounder_gcn-small_msrvtt.py"

model = dict(expert_weight=1.0, expert_removes="certainty", confounder_loss=dict(q=0.0))
