# Table 4 of the IGV paper: the causal and complement losses.
_base_ = "igv_comem_msrvtt.py"

model = dict(intervention_loss=dict(loss_weight=0.0))
