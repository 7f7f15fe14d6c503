_base_ = [
    "../_base_/datasets/custom.py",
    "../_base_/schedules/lora_3e.py",
    "../_base_/default_runtime.py",
]

model = dict(
    type="mmvqa.ERM",
    backbone=dict(type="mmvqa.TunedBLIP", name="Salesforce/blip-vqa-base", rank=8),
    head=dict(type="auto"),  # Multiple choice if the table has options, and otherwise open.
)
features = dict(num_clips=4, appearance=None)  # The backbone's own vision tower takes its place.
train_dataloader = dict(batch_size=16)
val_dataloader = dict(batch_size=16)
test_dataloader = dict(batch_size=16)
default_hooks = dict(logger=dict(interval=5))
log_processor = dict(window_size=5)
