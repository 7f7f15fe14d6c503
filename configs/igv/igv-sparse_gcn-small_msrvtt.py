_base_ = "igv-sparse_gcn-small_custom.py"

model = dict(head=dict(type="mmvqa.OpenEndedHead", max_answers=1000))

_dataset = dict(type="mmvqa.MSRVTTQA", data_root="data/msrvtt")
train_dataloader = dict(batch_size=128, dataset=_dataset)
val_dataloader = dict(dataset=_dataset)
test_dataloader = dict(dataset=_dataset)
