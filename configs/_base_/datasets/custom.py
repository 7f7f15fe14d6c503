_base_ = "features.py"

_dataset = dict(type="mmvqa.CustomDataset", data_root="data/custom")
train_dataloader = dict(dataset=_dataset)
val_dataloader = dict(dataset=_dataset)
test_dataloader = dict(dataset=_dataset)
