# The scene lies behind the evidence too, so choosing clips cannot remove it.
_base_ = "igv-sparse_gcn_planted.py"

model = dict(complement_expert=dict(type="mmvqa.ComplementExpert"))

_dataset = dict(variant="scene-inside")
train_dataloader = dict(dataset=_dataset)
val_dataloader = dict(dataset=_dataset)
test_dataloader = dict(dataset=_dataset)
