import pytest

from mmvqa import apis
from mmvqa.engine import GroundingScheduleHook
from mmvqa.errors import UserError
from tests.models.tiny import BUDGETED
from tests.toy import toy_config


def test_the_schedule():
    hook = GroundingScheduleHook(warmup=0.5, ramp=0.25)
    assert [hook.strength(done / 8) for done in range(3, 9)] == [0, 0, 0.5, 1, 1, 1]
    with pytest.raises(UserError, match="less than 1"):
        GroundingScheduleHook(warmup=0.5, ramp=0.5)


@pytest.mark.parametrize(("bias", "warning"), [(30, "all clips"), (-30, "no clips"), (0, None)])
def test_a_collapse_is_reported(toy, tmp_path, monkeypatch, bias, warning):
    def start(self, runner):
        runner.model.grounding.bias.data.fill_(bias)

    monkeypatch.setattr(GroundingScheduleHook, "before_train_epoch", start, raising=False)
    cfg = toy_config(toy, tmp_path, "igv-sparse_gcn-small_msrvtt", epochs=1)
    cfg.model.grounding, cfg.model.size_loss = BUDGETED["grounding"], dict(budget=0.3)
    apis.train(cfg)
    log = next(tmp_path.glob("*/*.log")).read_text()
    assert f"collapsed to {warning}" in log if warning else "collapsed" not in log
