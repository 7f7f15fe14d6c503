_base_ = "igv-sparse_gcn-small_custom.py"

model = dict(head=dict(type="mmvqa.OpenEndedHead", max_answers=1000))

_dataset = dict(type="mmvqa.MSRVTTQA", data_root="data/msrvtt")
train_dataloader = dict(batch_size=128, dataset=_dataset)
val_dataloader = dict(dataset=_dataset)
test_dataloader = dict(dataset=_dataset)

# The schedule of erm_gcn-small_msrvtt. The warm-up stays at about two epochs.
train_cfg = dict(max_epochs=14)
param_scheduler = [dict(type="CosineAnnealingLR", T_max=14, convert_to_iter_based=True)]
custom_hooks = [dict(type="mmvqa.GroundingScheduleHook", warmup=0.12)]
