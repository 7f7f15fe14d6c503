_base_ = "erm_gcn_msrvtt.py"

model = dict(backbone=dict(type="mmvqa.CoMem"))
