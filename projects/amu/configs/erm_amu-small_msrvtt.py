_base_ = "mmvqa::erm/erm_gcn-small_msrvtt.py"
custom_imports = dict(imports=["projects.amu"])

model = dict(backbone=dict(_delete_=True, type="mmvqa.AMU", hidden_channels=128, dropout=0.2))
