_base_ = "confounder_vit_msvd.py"

# `pretrained` takes a checkpoint of VIOLET's authors, which is the best start.
model = dict(
    backbone=dict(
        _delete_=True,
        type="mmvqa.VIOLET",
        clip_len=3,
        pretrained=None,
        pretrained_bert="google-bert/bert-base-uncased",
        pretrained_swin=None,
    ),
    head=dict(hidden_channels=1536),
)

# The confounder paper's 3 frames, as one clip, so that the Swin reads them together.
_train, _test = (
    [
        dict(type="mmvqa.SampleClips", num_clips=1, clip_len=3, frame_interval=None, random=random),
        dict(type="mmvqa.DecodeFrames"),
        dict(type="mmvqa.ResizeFrames", size=256),
        dict(type="mmvqa.CropFrames", size=224, random=random),
        dict(type="mmvqa.PackVQAInputs"),
    ]
    for random in (True, False)
)
train_dataloader = dict(dataset=dict(pipeline=_train))
val_dataloader = dict(dataset=dict(pipeline=_test))
test_dataloader = dict(dataset=dict(pipeline=_test))
