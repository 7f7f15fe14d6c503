# Table 4 of the IGV paper: the causal and intervention losses.
_base_ = "igv_gcn_msrvtt.py"

model = dict(complement_loss=dict(loss_weight=0.0))
