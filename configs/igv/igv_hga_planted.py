_base_ = "igv_gcn_planted.py"

model = dict(backbone=dict(type="mmvqa.HGA"))
