_base_ = "erm_blip_custom.py"

_dataset = dict(type="mmvqa.MSVDQA", data_root="data/msvd")
train_dataloader = dict(dataset=_dataset)
val_dataloader = dict(dataset=_dataset)
test_dataloader = dict(dataset=_dataset)
