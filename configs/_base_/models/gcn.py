model = dict(
    type="mmvqa.ERM",
    text_encoder=dict(type="mmvqa.HFTextEncoder", name="google-bert/bert-base-uncased"),
    backbone=dict(type="mmvqa.GCNBlock", hidden_channels=512, dropout=0.5),
    head=dict(type="mmvqa.OpenEndedHead"),
)
