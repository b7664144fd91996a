"""IMC a view at a time, on the weights of an `IMCNetwork`. Every row has every view."""

import torch
from torch.distributions import Normal, kl_divergence
from torch.nn import functional as F


def encode(net, v, x):
    first, *rest = net.encoders[::2]
    x = first.layers[v](x)
    for layer in rest:
        x = F.relu(x) @ layer.weight[v] + layer.bias[v]
    return normal(x)


def decode(net, v, z):
    *rest, last = net.decoders[::2]
    for layer in rest:
        z = F.relu(z @ layer.weight[v] + layer.bias[v])
    return last.layers[v](z)


def normal(output):
    mean, log_variance = output.chunk(2, 1)
    return Normal(mean, torch.exp((log_variance - 4) / 2))


def assignment(z, centres):
    """q of Eq. 11."""
    kernel = torch.stack([1 / (1 + (z - centre).square().sum(1)) for centre in centres], 1)
    return kernel / kernel.sum(1, keepdim=True)


def target(q):
    """p of Eq. 11."""
    weight = q**2 / q.sum(0)
    return weight / weight.sum(1, keepdim=True)


def loss(net, views, p, view_noise, noise):
    posteriors = [encode(net, v, x) for v, x in enumerate(views)]
    codes = torch.cat(
        [d.mean + d.stddev * e for d, e in zip(posteriors, view_noise, strict=True)], 1
    )
    fused = normal(net.fusion(codes))
    z = fused.mean + fused.stddev * noise

    error = sum(F.mse_loss(decode(net, v, z), x) for v, x in enumerate(views))
    rate = sum(kl_divergence(d, Normal(0.0, 1.0)).sum(1).mean() for d in posteriors)
    paired, shuffled = (net.critic(torch.cat([draw, codes], 1)) for draw in (z, z.roll(1, 0)))
    information = (-F.softplus(-paired)).mean() - F.softplus(shuffled).mean()
    divergence = (p * torch.log(p / assignment(z, net.centres))).sum(1).mean()
    return {
        "reconstruction": net.objective.reconstruction * error,
        "regularisation": rate,
        "information_shift": -net.objective.beta * information,
        "clustering": net.objective.gamma * divergence,
    }
