_base_ = "igv_gcn_msvd.py"

model = dict(backbone=dict(type="mmvqa.CoMem"))
