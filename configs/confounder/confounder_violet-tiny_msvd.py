# For a CPU: two narrow networks from random weights, on frames of 64×64. It downloads nothing.
_base_ = "confounder_violet_msvd.py"

model = dict(
    text_encoder=dict(_delete_=True, type="mmvqa.WordEmbeddings", channels=96, max_length=40),
    backbone=dict(
        channels=96,
        num_layers=2,
        num_heads=3,
        swin_depths=[1, 1, 2],
        swin_heads=[1, 2, 3],
        image_size=64,
        pretrained_bert=None,
    ),
    head=dict(hidden_channels=96),
    confounders=dict(num_queries=8, num_layers=2, num_heads=3),
)
optim_wrapper = dict(optimizer=dict(lr=1e-3))

train_dataloader = _base_.train_dataloader
val_dataloader = _base_.val_dataloader
test_dataloader = _base_.test_dataloader
for _loader in (train_dataloader, val_dataloader, test_dataloader):
    _loader.num_workers = 0
    _loader.dataset.pipeline[2].size, _loader.dataset.pipeline[3].size = 72, 64
