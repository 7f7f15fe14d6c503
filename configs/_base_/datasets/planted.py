_base_ = "features.py"

features = dict(
    appearance=dict(_delete_=True, type="mmvqa.ColorHistogram"),
    motion=dict(type="mmvqa.ForegroundMotion"),
)
_dataset = dict(type="mmvqa.PlantedDataset", data_root="data/planted", variant="scene", seed=0)
train_dataloader = dict(dataset=_dataset)
val_dataloader = dict(dataset=_dataset)
test_dataloader = dict(dataset=_dataset)
