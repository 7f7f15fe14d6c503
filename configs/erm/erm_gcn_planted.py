_base_ = ["../_base_/datasets/planted.py", "../_base_/default_runtime.py"]

model = dict(
    type="mmvqa.ERM",
    text_encoder=dict(type="mmvqa.WordEmbeddings", channels=32),
    backbone=dict(
        type="mmvqa.GCNBlock",
        hidden_channels=24,
        cell="lstm",
        graph_layers=1,
        residual=True,
        fusion=dict(inner_channels=64, chunks=8, rank=2),
        dropout=0.1,
    ),
    head=dict(type="mmvqa.OpenEndedHead"),
)

# The shortcut alone scores 90 after one epoch. Validating late keeps such a half-trained model
# from being picked as the best.
train_cfg = dict(type="EpochBasedTrainLoop", max_epochs=24, val_begin=19)
optim_wrapper = dict(
    type="OptimWrapper", optimizer=dict(type="AdamW", lr=5e-3, weight_decay=0.05, fused=True)
)
param_scheduler = [dict(type="CosineAnnealingLR", T_max=24, convert_to_iter_based=True)]
auto_scale_lr = dict(enable=False, base_batch_size=64)
