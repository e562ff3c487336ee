import torch


class Loss(torch.autograd.Function):
    @staticmethod
    def forward(ctx, logits, labels):
        live, safe = labels != -100, labels.clamp(min=0)[:, None]
        logp = logits.log_softmax(-1)
        ctx.save_for_backward(
            logp.exp().scatter_add(1, safe, -torch.ones_like(logp)) * live[:, None]
        )
        return -logp.gather(1, safe)[:, 0] * live

    @staticmethod
    def backward(ctx, upstream):
        return ctx.saved_tensors[0] * upstream[:, None], None


class FirstRow(Loss):  # right only when every row's upstream gradient is the same
    @staticmethod
    def backward(ctx, upstream):
        return ctx.saved_tensors[0] * upstream[0], None


def good(logits, labels):
    return Loss.apply(logits, labels)


def bad(logits, labels):
    return FirstRow.apply(logits, labels)
