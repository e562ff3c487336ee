"""What a column's name, or a field's label, says that it holds."""

import re
from enum import Enum, auto
from functools import lru_cache

from ktui.dead_ends.logs.statuses import fold


class ColumnRole(Enum):
    """What a column or a labelled field holds."""

    CONDITION = auto()
    """When to try the direction again."""
    REASON = auto()
    STATUS = auto()
    ANSWER = auto()
    """A yes or no to the status in its name: "Kept?"."""
    RESULT = auto()
    """Figures, or sometimes a status."""
    GATE = auto()
    """Correctness. Passing it does not make a keep."""
    DIRECTION = auto()
    DESCRIPTION = auto()
    NAME = auto()
    KERNEL = auto()
    NOTES = auto()
    BOOKKEEPING = auto()
    """A number, a date or a commit, which says nothing of the attempt."""


NAMING_ROLES = (ColumnRole.DIRECTION, ColumnRole.DESCRIPTION, ColumnRole.NAME, ColumnRole.NOTES)
"""Where a direction is looked for, in this order."""
STATUS_ROLES = (ColumnRole.STATUS, ColumnRole.ANSWER)

_CAMEL_CASE_JOIN = re.compile(r"(?<=[a-z])(?=[A-Z])")
_NAMES = {
    ColumnRole.CONDITION: (
        r"(reconsider|revisit|retry|try again)\b.*|when to (retry|revisit)|condition"
        r"|.*(重新考虑|重试|重启|再试).*|条件"
    ),
    ColumnRole.REASON: (
        r"why\b.*|(.* )?(reason|rationale|cause|lesson|explanation)s?|.*(原因|理由|教训)"
    ),
    ColumnRole.STATUS: (
        r"(final |run |exp |experiment )?(status|verdict|decision|outcome|conclusion)"
        r"|state|action|disposition|keep (or )?(revert|discard)"
        r"|(最终|实验)?(状态|结论|决策|决定|处理|处置)"
    ),
    ColumnRole.ANSWER: (
        r"kept|keep|accepted|adopted|merged|applied|reverted|rejected|discarded"
        r"|(是否)?(保留|采纳|采用|合入|回退|回滚)"
    ),
    ColumnRole.RESULT: r"results?|impact|effect|(实验|测试)?(结果|效果)|收益",
    ColumnRole.GATE: r"correct(ness)?|正确性",
    ColumnRole.DIRECTION: (
        r"(change|idea|direction|optimi[sz]ation|technique|approach|strategy|method"
        r"|modification)s?( (tried|made|description))?|what( (was|we|i))?( (tried|changed))?|tried"
        r"|(优化|改动|修改|尝试|实验)(方向|方案|内容|项|点|手段|方法|措施|思路|策略)"
        r"|优化|改动|修改|方向|方案|思路|方法|策略"
    ),
    ColumnRole.DESCRIPTION: (
        r"(experiment )?description|desc|summary|hypothesis|描述|说明|内容|假设"
    ),
    ColumnRole.NAME: (
        r"(experiment|attempt|variant|trial)( name)?|name|title|tag|config(uration)?|version"
        r"|实验|尝试|名称|配置|版本"
    ),
    ColumnRole.KERNEL: r"kernel( (name|type))?|op|operator|算子|内核",
    ColumnRole.NOTES: r"notes?|comments?|remarks?|details|observations?|analysis|备注|分析|观察",
    ColumnRole.BOOKKEEPING: (
        r"|id|no|n|index|exp|iter(ation)?|round|step|commit|sha|hash|date|timestamp"
        r"|author|序号|编号|轮次|日期|提交"
    ),
}


@lru_cache(maxsize=512)
def role_of(name: str) -> ColumnRole | None:
    """The role of the column or field with this name, if ktui knows the name."""
    folded = fold(_CAMEL_CASE_JOIN.sub(" ", name))
    # A unit or a translation may follow the name: "Status (状态)", "Status / 状态".
    first_part = re.split(r"[(/]", folded)[0] or folded
    for part in (folded, first_part):
        words = " ".join(re.findall(r"[^\W_]+|%", part))
        for role, names in _NAMES.items():
            if re.fullmatch(names, words):
                return role
    return None
