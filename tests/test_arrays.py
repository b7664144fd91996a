import torch

from manyview.arrays import non_negative


def test_a_weight_at_its_bound_has_a_slope_and_one_below_has_none():
    weights = torch.tensor([-1.0, 0.0, 2.0], requires_grad=True)
    bounded = non_negative(weights)
    bounded.sum().backward()
    assert bounded.tolist() == [0, 0, 2]
    assert weights.grad.tolist() == [0, 1, 1]
