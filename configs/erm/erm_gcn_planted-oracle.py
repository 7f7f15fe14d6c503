# ERM that is handed the true span, in training and in testing: the ceiling for any grounding.
_base_ = "erm_gcn_planted.py"

_steps = ["LoadFeatures", "KeepTrueSpans", "PackVQAInputs"]
_dataset = dict(pipeline=[dict(type=f"mmvqa.{step}") for step in _steps])
train_dataloader = dict(dataset=_dataset)
val_dataloader = dict(dataset=_dataset)
test_dataloader = dict(dataset=_dataset)
