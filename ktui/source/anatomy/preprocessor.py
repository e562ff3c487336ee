"""C++ text without what the compiler never sees: comments, prose strings and dead branches."""

import re

from ktui.source.anatomy.syntax import blank

_TOKEN = re.compile(
    r"""
      //(?:\\\n|[^\n])* | /\*.*?(?:\*/|\Z)
    | R"(?P<fence>\w*)\(.*?\)(?P=fence)" | "(?:\\.|[^"\\\n])*" | (?<!\w)'(?:\\.|[^'\\\n])*'
    | \b(?:asm|__asm__)\b | ;
    """,
    re.VERBOSE | re.DOTALL,
)
_DIRECTIVE = re.compile(r"\s*#\s*(ifdef|ifndef|if|elif|else|endif)\b(.*)")
_DEFINED = re.compile(r"(!?)\s*defined\s*\(?\s*(\w+)\s*\)?")
_FROM_COMPILER = re.compile(r"CUDA|ARCH|SM\d|cplusplus")
# These expand to pragmas or qualifiers, and the grammar cannot know that.
_UNPARSED = re.compile(
    r"^[ \t]*#[ \t]*pragma.*|\b(?:CUTE|CUTLASS)_\w*(?:UNROLL|DEVICE|HOST|GRID_CONSTANT|LOOP)\w*"
    r"|\b(?:__grid_constant__|DEVICE_INLINE)\b"
    r"|\b(?:__cluster_dims__|__maxnreg__|__align__|alignas)\s*\([^()]*\)",
    re.MULTILINE,
)


def live_code(text: str) -> str:
    """The text in ASCII, so that a byte is a character. Inline assembly keeps its strings."""
    in_assembly = False

    def replace(token: re.Match[str]) -> str:
        nonlocal in_assembly
        found = token[0]
        if found.startswith("/"):
            return blank(found)
        if found.endswith('"') and not in_assembly and found != '"C"':
            return f'"{blank(found[1:-1])}"' if "\n" not in found else f'""{blank(found[2:])}'
        if not found.endswith(('"', "'")):
            in_assembly = found != ";"
        return found

    return _choose_branches(_TOKEN.sub(replace, text)).encode("ascii", "replace").decode()


def parsable(code: str) -> str:
    return _UNPARSED.sub(lambda found: blank(found[0]), code)


def _choose_branches(code: str) -> str:
    """Keep one arm of each conditional: the first that is not known to be off."""
    macros = dict(re.findall(r"(?m)^\s*#\s*define\s+(\w+)[ \t]*(.*)", code))
    # For each open conditional: whether this arm is live, and whether any arm has been.
    open_arms: list[tuple[bool, bool]] = []
    lines = []
    for line in code.split("\n"):
        if directive := _DIRECTIVE.match(line):
            word, condition = directive[1], directive[2].strip()
            was_taken = bool(open_arms) and not word.startswith("if") and open_arms.pop()[1]
            if word != "endif":
                is_live = not was_taken and _may_hold(word, condition, macros)
                open_arms.append((is_live, was_taken or is_live))
        is_kept = not directive and all(is_live for is_live, _ in open_arms)
        lines.append(line if is_kept else "")
    return "\n".join(lines)


def _may_hold(word: str, condition: str, macros: dict[str, str]) -> bool:
    test = _DEFINED.fullmatch(f"defined {condition}" if word == "ifdef" else condition)
    if test and word != "ifndef":
        return bool(test[2] in macros or _FROM_COMPILER.search(test[2])) != bool(test[1])
    return word == "ifndef" or macros.get(condition, condition).strip() not in ("0", "false")
