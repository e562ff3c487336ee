"""What knobs are called: the shortest end of `folder.file.class.function.NAME` that is clear."""

from dataclasses import replace

from ktui.source.knobs.places import LAUNCH_OPTIONS, KnobPlaces, ValuePlace


def _branches(knob: KnobPlaces) -> list[KnobPlaces]:
    """A name that has different values in different places is a knob for each: `line57.BM`."""
    by_text: dict[str, list[ValuePlace]] = {}
    for place in knob.places:
        by_text.setdefault(place.today, []).append(place)
    if len(by_text) < 2:
        return [knob]
    branches: dict[str, KnobPlaces] = {}
    for places in by_text.values():
        file, line = places[0].file, places[0].line
        label = f"line{line}"
        if label in branches:
            label += f"_{len(branches) + 1}"
        path = (*knob.path[:-1], label, knob.path[-1])
        branches[label] = replace(
            knob,
            path=path,
            file=file,
            line=line,
            places=places,
            aliases=[knob.path],
            branch=len(branches) + 1,
        )
    return list(branches.values())


def merged(knobs: list[KnobPlaces]) -> list[KnobPlaces]:
    """Make one knob of those that edit the same places, such as a constant and its parameter."""
    first: dict[frozenset[ValuePlace], KnobPlaces] = {}
    kept = []
    for knob in (branch for each in knobs for branch in _branches(each)):
        same = first.setdefault(frozenset(knob.places), knob) if knob.places else knob
        if same is knob:
            kept.append(knob)
        else:
            same.aliases += [knob.path, *knob.aliases]
            same.is_minor = same.is_minor and knob.is_minor
    major = [(places, knob) for places, knob in first.items() if places and not knob.is_minor]
    for places, knob in major:
        for wider in (other for more, other in major if places < more):
            # A parameter stands for all the constants of its own name, but not for others.
            if wider.path[-1] == knob.path[-1]:
                knob.is_minor = True
            else:
                wider.is_minor = True
    return kept


def answering(name: str, knobs: list[KnobPlaces]) -> list[KnobPlaces]:
    """The knobs with the best claim to a name."""
    parts = tuple(name.split("."))
    claims = []
    for knob in knobs:
        is_own = knob.path[-len(parts) :] == parts
        if is_own or any(path[-len(parts) :] == parts for path in knob.aliases):
            # Any launch may be meant by `num_warps`, whatever its value is called there.
            is_borrowed = not is_own and parts[-1] not in LAUNCH_OPTIONS
            claim = (not knob.is_reached, knob.path != parts, knob.is_minor, is_borrowed)
            claims.append((claim, knob))
    best = min((claim for claim, _ in claims), default=None)
    return [knob for claim, knob in claims if claim == best]


def shortest_name(knob: KnobPlaces, knobs: list[KnobPlaces]) -> str:
    """The shortest name that only this knob answers to."""
    for length in range(1, len(knob.path)):
        name = ".".join(knob.path[-length:])
        if answering(name, knobs) == [knob]:
            return name
    return ".".join(knob.path)
