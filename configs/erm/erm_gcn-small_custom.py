_base_ = [
    "../_base_/models/gcn-small.py",
    "../_base_/datasets/custom.py",
    "../_base_/schedules/cosine_14e.py",
    "../_base_/default_runtime.py",
]

model = dict(
    data_preprocessor=dict(clip_dropout=0.5, video_noise=0.8),
    # Multiple choice if the table has options, and otherwise open-ended.
    head=dict(_delete_=True, type="auto"),
)
train_cfg = dict(max_epochs=8)
param_scheduler = [dict(type="CosineAnnealingLR", T_max=8, convert_to_iter_based=True)]
