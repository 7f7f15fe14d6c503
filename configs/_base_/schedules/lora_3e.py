# For a pretrained model's adapters.
train_cfg = dict(type="EpochBasedTrainLoop", max_epochs=3)
optim_wrapper = dict(
    type="OptimWrapper",
    optimizer=dict(type="AdamW", lr=4e-4, weight_decay=0.01, fused=True),
    clip_grad=dict(max_norm=1.0),
)
param_scheduler = [dict(type="mmvqa.WarmupCosineLR", warmup=0.1, by_epoch=False)]
auto_scale_lr = dict(enable=False, base_batch_size=16)
