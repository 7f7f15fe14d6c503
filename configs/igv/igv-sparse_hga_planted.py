_base_ = "igv-sparse_gcn_planted.py"

model = dict(backbone=dict(type="mmvqa.HGA"))
