_base_ = "erm_gcn_msvd.py"

model = dict(backbone=dict(type="mmvqa.HGA"))
