_base_ = "../erm/erm_gcn-small_custom.py"

model = dict(
    type="mmvqa.SparseIGV",
    data_preprocessor=dict(clip_dropout=0.0, video_noise=0.6),
    grounding=dict(type="mmvqa.MatchingHead", training_margin=0.5, clip_dropout=0.5),
    matching_loss=dict(type="mmvqa.MatchingLoss", other_answers=0.02),
    complement_loss=dict(type="mmvqa.UniformKLLoss", loss_weight=0.0),
    intervention_loss=dict(type="mmvqa.ConsistencyKLLoss", loss_weight=0.0),
)
optim_wrapper = dict(paramwise_cfg=dict(custom_keys={"grounding.keys": dict(lr_mult=0.2)}))
custom_hooks = [dict(type="mmvqa.GroundingScheduleHook")]
