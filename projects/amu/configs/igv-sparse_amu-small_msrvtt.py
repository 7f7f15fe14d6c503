_base_ = "mmvqa::igv/igv-sparse_gcn-small_msrvtt.py"
custom_imports = dict(imports=["projects.amu"])

model = dict(backbone=dict(_delete_=True, type="mmvqa.AMU", hidden_channels=128, dropout=0.2))
