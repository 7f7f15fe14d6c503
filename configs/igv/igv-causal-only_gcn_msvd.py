# Table 4 of the IGV paper: the causal loss alone.
_base_ = "igv_gcn_msvd.py"

model = dict(complement_loss=dict(loss_weight=0.0), intervention_loss=dict(loss_weight=0.0))
