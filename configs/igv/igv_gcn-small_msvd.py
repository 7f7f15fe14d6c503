_base_ = "../erm/erm_gcn-small_msvd.py"

model = dict(
    type="mmvqa.IGV",
    # The selection already drops half of the clips, so IGV needs less noise than ERM.
    data_preprocessor=dict(clip_dropout=0.0, video_noise=0.5),
    grounding=dict(type="mmvqa.GroundingHead", hidden_channels=32, cell="lstm"),
    complement_loss=dict(type="mmvqa.UniformKLLoss", loss_weight=0.2),
    intervention_loss=dict(type="mmvqa.ConsistencyKLLoss", loss_weight=0.2),
)
