# The IGV paper's schedule, for a batch of 256: 64 on each of 4 ranks.
train_cfg = dict(type="EpochBasedTrainLoop", max_epochs=60)
optim_wrapper = dict(type="OptimWrapper", optimizer=dict(type="Adam", lr=1e-4, fused=True))
param_scheduler = [
    dict(type="ReduceOnPlateauLR", monitor="accuracy", rule="greater", factor=0.5, patience=5)
]
auto_scale_lr = dict(enable=False, base_batch_size=256)
