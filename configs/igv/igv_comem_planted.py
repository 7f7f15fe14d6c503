_base_ = "igv_gcn_planted.py"

_backbone = dict(type="mmvqa.CoMem", hidden_channels=24, cell="lstm", dropout=0.1)
model = dict(backbone=dict(_backbone, _delete_=True))
