"""Picking up where the last connection ended: the run that went on, and the form being filled."""

from textual.app import App

from ktui.display.words import plain
from ktui.language import tr

from .forms.drafts import Draft
from .forms.form import Form
from .home.pane import Pane
from .steps import Steps
from .widgets.dialogs import Notice
from .workbench import Workbench


async def reopen(app: App[None], workbench: Workbench, steps: Steps, draft: Draft) -> None:
    """Open the draft's form. If that no longer makes sense, show what was typed."""
    kernel = workbench.view.kernel
    if draft.kernel == (kernel and kernel.name):
        await _open(app, workbench, steps, draft.topic)
    form = app.screen
    if isinstance(form, Form) and form.draft and form.draft.basis == draft.basis:
        return
    typed = "\n".join(text for text in draft.values.values() if text and isinstance(text, str))
    if typed:
        body = f"{tr('Its form cannot be opened as it was. You had typed:')}\n\n{typed}"
        notice = Notice(tr("An unsaved draft"), plain(body), "help")
        app.push_screen(notice, lambda _: workbench.drafts.drop(draft))
    else:
        workbench.drafts.drop(draft)


async def _open(app: App[None], workbench: Workbench, steps: Steps, topic: tuple[str, ...]) -> None:
    state = workbench.view.state
    match topic:
        case ("set-up",):
            await steps.set_up()
        case ("propose",):
            await steps.propose("")
        case ("tune",) if state:
            await steps.tune()
        case ("scan",) if state:
            steps.scan()
        case ("retry", direction) if state and direction in {d.id for d in state.memory.directions}:
            await steps.retry(direction)
        case ("ready-edit", kind):
            await steps.try_edit(kind)
        case ("decide",) if state and state.memory.hypothesis:
            await steps.decide()
        case ("pane", section, action, entry_id) if state:
            for pane in app.screen_stack[0].query(Pane):
                if pane.id == section:
                    await pane.reopen(action, entry_id)
