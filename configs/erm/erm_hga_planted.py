_base_ = "erm_gcn_planted.py"

model = dict(backbone=dict(type="mmvqa.HGA"))
