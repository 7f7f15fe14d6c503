_base_ = "features.py"

_dataset = dict(type="mmvqa.NExTQA", data_root="data/nextqa")
train_dataloader = dict(dataset=_dataset)
val_dataloader = dict(dataset=_dataset)
test_dataloader = dict(dataset=_dataset)
