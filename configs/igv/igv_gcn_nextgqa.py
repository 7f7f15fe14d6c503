_base_ = "igv_gcn_nextqa.py"

_dataset = dict(type="mmvqa.NExTGQA", data_root="data/nextgqa")
train_dataloader = dict(dataset=_dataset)
val_dataloader = dict(dataset=_dataset)
test_dataloader = dict(dataset=_dataset)
