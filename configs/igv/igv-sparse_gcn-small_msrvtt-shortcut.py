# The settings for one's own data, on real clips among footage that gives the answer away.
_base_ = "igv-sparse_gcn-small_custom.py"

_shortcut = dict(_delete_=True, type="mmvqa.SceneShortcutDataset", seed=0)
_msrvtt = dict(_base_.train_dataloader.dataset, type="mmvqa.MSRVTTQA", data_root="data/msrvtt")
train_dataloader = dict(
    dataset=dict(_shortcut, max_questions=8000, dataset=dict(_msrvtt, video_range=(0, 0.85)))
)
val_dataloader = dict(dataset=dict(_shortcut, dataset=dict(_msrvtt, video_range=(0.85, 1))))
test_dataloader = dict(
    dataset=dict(_shortcut, dataset=dict(_msrvtt, split="test", ann_file="val_qa.json"))
)
