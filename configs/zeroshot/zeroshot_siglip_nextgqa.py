# Evidence from --features alone. If SigLIP did not make them, add --evidence-model.
_base_ = "zeroshot_blip_custom.py"

model = dict(reader=None)
features = dict(_delete_=True, files=None, streams=None)
test_dataloader = dict(
    dataset=dict(
        type="mmvqa.NExTGQA",
        data_root="data/nextgqa",
        pipeline=[dict(type="mmvqa.LoadFeatures"), dict(type="mmvqa.PackVQAInputs")],
    )
)
