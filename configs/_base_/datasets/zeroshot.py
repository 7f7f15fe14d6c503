# What every test of a pretrained model shares. A config adds the dataset's type and folder.
features = None

test_cfg = dict(type="TestLoop")
test_evaluator = dict(type="mmvqa.VQAMetric")
test_dataloader = dict(
    batch_size=32,
    num_workers=0,  # The search of a long video runs a network.
    sampler=dict(type="mmvqa.ByVideoSampler"),
    dataset=dict(
        split="test",
        pipeline=[
            # Without evidence, this takes model.num_frames. Those 4 are among these 20.
            dict(type="mmvqa.SearchFrames", num_frames=20),
            dict(type="mmvqa.DecodeFrames", max_pixels=9_000_000),  # Four frames of 1080p fit.
            dict(type="mmvqa.PackVQAInputs"),
        ],
    ),
)
