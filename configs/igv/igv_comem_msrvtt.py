_base_ = "igv_gcn_msrvtt.py"

model = dict(backbone=dict(type="mmvqa.CoMem"))
