"""GTMC-HOA a view at a time, on the weights of a `HierarchicalFusion`. Rows are complete."""

import torch
from torch.nn import functional as F

from manyview.layers.attention import PrintedAttention
from reference.opinions import conflict, dirichlet_loss


def attend(attention, features, evidence):
    features, evidence = torch.stack(features, 1), torch.stack(evidence, 1)
    printed = isinstance(attention, PrintedAttention)
    if printed:
        q, k, v = attention.query @ features, attention.key @ features, attention.value @ evidence
    else:
        q, k, v = features @ attention.query, features @ attention.key, evidence @ attention.value
    result = []
    for i in range(features.shape[1]):
        scores = q[:, [i]] @ k.mT / features.shape[2] ** 0.5
        weights = (F.relu(scores) if printed else F.softplus(scores)) + 1e-6
        weights = weights / weights.sum(2, keepdim=True)
        if printed:
            result.append(F.relu(weights @ v)[:, 0])
        else:
            weights = F.dropout(weights, 0.1, attention.training)
            result.append(F.softplus(evidence[:, i] + (weights @ v)[:, 0]))
    return result


def loss(net, views, labels, kl_weight):
    n_views = len(views)
    view_numbers = range(n_views)

    def common_head(i, c):
        weight, bias = (p.chunk(n_views)[i] for p in net.common_heads.parameters())
        return F.softplus(F.linear(c, weight, bias))

    def specific_head(i, s):
        return F.softplus(s @ net.specific_heads.weight[i] + net.specific_heads.bias[i])

    def classification(evidence):
        return dirichlet_loss(evidence, labels, kl_weight).mean()

    view_common = [
        net.extract_common(F.relu(net.map_views.layers[i](views[i]))) for i in view_numbers
    ]
    specific = [F.relu(net.extract_specific.layers[i](views[i])) for i in view_numbers]
    common = sum(view_common) / n_views

    error = sum(
        F.cross_entropy(net.discriminator(view_common[i]), torch.full_like(labels, i))
        for i in view_numbers
    )
    y = F.one_hot(labels, net.common_classifier.weight.shape[0]).to(common.dtype)
    semantic = sum(
        F.binary_cross_entropy_with_logits(net.common_classifier(c), y) for c in view_common
    )
    terms = {
        "adversarial": net.delta * torch.exp(-error / n_views),
        "common": net.delta * semantic / n_views,
        "specific": net.eta * sum((s @ common.T).square().mean() for s in specific) / n_views,
    }

    local = e_specific = [specific_head(i, specific[i]) for i in view_numbers]
    if net.intra_view:
        e_common = [common_head(i, common) for i in view_numbers]
        local = [(e_common[i] + e_specific[i]) / 2 for i in view_numbers]
        terms["intra_view"] = sum(map(classification, local + e_common + e_specific)) / 3 / n_views
        within = sum(conflict(e_common[i], e_specific[i]).mean() for i in view_numbers)
        terms["intra_conflict"] = net.gamma * within / n_views

    attended = local
    if net.attention is not None:
        attended = attend(net.attention, [common + s for s in specific], local)
    overall = sum(attended) / n_views
    terms["inter_view"] = sum(map(classification, [overall, *attended])) / (n_views + 1)
    between = [
        conflict(attended[p], attended[q]).mean()
        for p in view_numbers
        for q in view_numbers
        if q != p
    ]
    terms["inter_conflict"] = net.gamma * sum(between, common.new_zeros(())) / max(n_views - 1, 1)
    return terms
