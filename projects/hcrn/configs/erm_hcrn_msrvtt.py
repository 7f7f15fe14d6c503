# The authors' size and schedule, on one process.
_base_ = "mmvqa::erm/erm_gcn_msrvtt.py"
custom_imports = dict(imports=["projects.hcrn"])

model = dict(backbone=dict(_delete_=True, type="mmvqa.HCRN"), head=dict(max_answers=4000))
features = dict(num_clips=128)  # 8 segments of 16 frames

train_dataloader = dict(batch_size=32)
train_cfg = dict(max_epochs=25)
optim_wrapper = dict(clip_grad=dict(max_norm=12))
param_scheduler = [dict(type="StepLR", step_size=10, gamma=0.5)]
auto_scale_lr = dict(base_batch_size=32)
# Several ranks must validate with the same batch norm.
default_hooks = dict(sync_buffers=dict(type="SyncBuffersHook"))
