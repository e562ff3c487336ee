"""Where a hypothesis can be measured and decided: on its own branch, with git at rest."""

from ktui.errors import Refusal
from ktui.language import tr
from ktui.loop.change.checkout import Checkout
from ktui.loop.change.start import Start
from ktui.model import figures
from ktui.model.memory import Hypothesis
from ktui.project.config import Kernel


def require_its_branch(
    checkout: Checkout, kernel: Kernel, hypothesis: Hypothesis, start: Start
) -> None:
    """Refuse anywhere else, and say how to get back."""
    checkout.require_settled()
    git, repository = checkout.git, checkout.repository
    assert git.head
    branch = hypothesis.branch or start.branch
    if branch:
        is_there = branch == git.branch
    else:
        is_there = (
            git.head == start.commit
            or start.has_moved
            or repository.contains(git.head, start.commit)
        )
    if is_there:
        return
    place = branch or figures.commit(start.commit)
    if repository.resolve(place):
        way_back = tr(
            "{id} was opened on {place}, and this is {here}. Check out {place} again. "
            "If its work has moved here, run: ktui change {kernel} --here",
            id=hypothesis.id,
            place=place,
            here=git.branch or figures.commit(git.head),
            kernel=kernel.name,
        )
    else:
        way_back = tr(
            "{id} was opened on {place}, which this checkout does not have. "
            "To go on with it here, run: ktui change {kernel} --here",
            id=hypothesis.id,
            place=place,
            kernel=kernel.name,
        )
    raise Refusal(way_back)
