# Real clips among footage that gives the answer away: 2 frames of each of 3 videos.
_base_ = "erm_blip_msvd.py"

features = dict(num_clips=2)

_shortcut = dict(_delete_=True, type="mmvqa.SceneShortcutDataset", num_scenes=4, seed=0)
train_dataloader = dict(dataset=dict(_shortcut, dataset=_base_.train_dataloader.dataset))
val_dataloader = dict(dataset=dict(_shortcut, dataset=_base_.val_dataloader.dataset))
test_dataloader = dict(dataset=dict(_shortcut, dataset=_base_.test_dataloader.dataset))
