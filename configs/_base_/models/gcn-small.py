model = dict(
    type="mmvqa.ERM",
    data_preprocessor=dict(root_features=True, video_noise=0.5),
    text_encoder=dict(type="mmvqa.HFTextEncoder", name="sentence-transformers/all-MiniLM-L6-v2"),
    backbone=dict(
        type="mmvqa.GCNBlock",
        hidden_channels=64,
        cell="lstm",
        graph_layers=1,
        residual=True,
        fusion=dict(inner_channels=128, chunks=8, rank=2),
        dropout=0.5,
        gate_channels=256,
    ),
    head=dict(type="mmvqa.OpenEndedHead", max_answers=1000),
)
