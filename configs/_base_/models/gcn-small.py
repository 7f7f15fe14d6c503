model = dict(
    type="mmvqa.ERM",
    text_encoder=dict(type="mmvqa.HFTextEncoder", name="sentence-transformers/all-MiniLM-L6-v2"),
    backbone=dict(
        type="mmvqa.GCNBlock",
        hidden_channels=64,
        cell="lstm",
        graph_layers=1,
        residual=True,
        fusion=dict(inner_channels=256, chunks=16, rank=2),
        dropout=0.3,
        root_features=True,
    ),
    head=dict(type="mmvqa.OpenEndedHead", max_answers=1000),
)
