_base_ = "igv-sparse_gcn-small_msrvtt.py"

_spliced = dict(_delete_=True, type="mmvqa.SplicedDataset")
train_dataloader = dict(dataset=dict(_spliced, dataset=_base_.train_dataloader.dataset))
val_dataloader = dict(dataset=dict(_spliced, dataset=_base_.val_dataloader.dataset))
test_dataloader = dict(dataset=dict(_spliced, dataset=_base_.test_dataloader.dataset))
