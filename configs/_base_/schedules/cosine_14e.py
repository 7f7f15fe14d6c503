# A short schedule for the small models, on one process.
train_cfg = dict(type="EpochBasedTrainLoop", max_epochs=14)
optim_wrapper = dict(
    type="OptimWrapper",
    optimizer=dict(type="AdamW", lr=2e-3, weight_decay=0.05, fused=True),
    # There are far fewer videos than questions, so the video projection overfits first.
    paramwise_cfg=dict(custom_keys={"project_video": dict(lr_mult=0.2, decay_mult=60)}),
)
param_scheduler = [dict(type="CosineAnnealingLR", T_max=14, convert_to_iter_based=True)]
auto_scale_lr = dict(enable=False, base_batch_size=128)
