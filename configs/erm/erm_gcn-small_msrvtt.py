_base_ = [
    "../_base_/models/gcn-small.py",
    "../_base_/datasets/msrvtt.py",
    "../_base_/schedules/cosine_14e.py",
    "../_base_/default_runtime.py",
]

model = dict(data_preprocessor=dict(clip_dropout=0.5, video_noise=0.8))
train_dataloader = dict(batch_size=128)
