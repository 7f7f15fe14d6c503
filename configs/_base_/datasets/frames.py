# What every dataset of pixels shares: 3 frames of 224×224. A config adds the type and the folder.
_base_ = "common.py"

features = None

_train, _test = (
    [
        dict(type="mmvqa.SampleFrames", num_frames=3, random=random),
        dict(type="mmvqa.DecodeFrames"),
        dict(type="mmvqa.ResizeFrames", size=256),
        dict(type="mmvqa.CropFrames", size=224, random=random),
        dict(type="mmvqa.Patchify"),  # To the backbone's patch size
        dict(type="mmvqa.PackVQAInputs"),
    ]
    for random in (True, False)
)
train_dataloader = dict(
    batch_size=16,
    num_workers=4,
    sampler=dict(type="DefaultSampler", shuffle=True),
    dataset=dict(split="train", pipeline=_train),
)
val_dataloader = dict(
    batch_size=16,
    num_workers=4,
    sampler=dict(type="DefaultSampler", shuffle=False),
    dataset=dict(split="val", pipeline=_test),
)
test_dataloader = dict(val_dataloader, dataset=dict(split="test", pipeline=_test))
