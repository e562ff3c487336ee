"""What knobs are called: the shortest end of `folder.file.class.function.NAME` that is clear."""

from ktui.source.knobs.places import LAUNCH_OPTIONS, KnobPlaces, ValuePlace


def merged(knobs: list[KnobPlaces]) -> list[KnobPlaces]:
    """Make one knob of those that edit the same places, such as a constant and its parameter."""
    first: dict[frozenset[ValuePlace], KnobPlaces] = {}
    kept = []
    for knob in knobs:
        same = first.setdefault(frozenset(knob.places), knob) if knob.places else knob
        if same is knob:
            kept.append(knob)
        else:
            same.aliases.append(knob.path)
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
