"""What people usually call their columns."""

import re
import unicodedata
from enum import Enum, auto
from functools import lru_cache

from neyman_cli.core.text import unescape_formula

USUAL_NAMES = {
    "arm": ("arm", "z", "treat", "treatment", "variant", "group"),
    "outcome": ("outcome", "y", "reward"),
    "batch": ("batch", "wave"),
    "metric": ("metric", "metric_name", "metric_id", "kpi", "outcome_name"),
}


def _any_of(words: str) -> str:
    return f"(?:{'|'.join(words.split())})"


_ID = _any_of("id ids no nr num number code key uuid guid hash idx email phone")
_UNIT = _any_of("unit user participant subject subj respondent resp patient individual indiv person visitor")
# Without `id` these may as well be traits: a kind of customer, a number of children.
_PERSON = _any_of(
    "customer cust client member student pupil child farmer worker employee player subscriber buyer shopper voter "
    "donor borrower driver rider seller recipient contact lead profile case anonymous anon distinct cookie device "
    "browser fullvisitor usr ind pt email phone msisdn mrn"
)
_HOUSEHOLD = _any_of("hh household hhold family account acct firm business merchant session hogar m[eé]nage")
_PLACE = _any_of(
    "village vill community locality neighbou?rhood settlement hamlet ward parish panchayat gp ea psu tract address "
    "district county municipality commune town city state province region country geo dma zip market site "
    "cent(?:er|re) school sch class classroom teacher clinic hospital facility practice physician doctor provider "
    "branch store shop team company org organi[sz]ation workspace tenant"
)
_OF_DESIGN = _any_of("id rand randomi[sz]ation matched")
_NO_GROUP = _any_of(
    "arm variant variation treat group test experiment exp creative campaign message ad version bucket event order "
    "transaction request row record impression click payment invoice batch wave"
)


class Group(Enum):
    """What a column's name says of the groups that its values make. Ids come in the order in which they count."""

    UNIT = auto()
    PERSON = auto()
    HOUSEHOLD = auto()
    ID = auto()
    ID_OR_TRAIT = auto()
    BLOCK = auto()
    CLUSTER = auto()
    PLACE = auto()
    OTHER_ID = auto()


IDS = (Group.UNIT, Group.PERSON, Group.HOUSEHOLD, Group.ID)

_GROUPS = {
    Group.UNIT: rf"unit{_ID}?|user{_ID}",
    Group.PERSON: rf"(?:id|unique|hashed)?{_UNIT}(?:pseudo)?{_ID}?|{_PERSON}{_ID}|id{_PERSON}|[up]id|username",
    Group.HOUSEHOLD: rf"{_HOUSEHOLD}{_ID}|id{_HOUSEHOLD}|hh",
    Group.ID: "id|uuid|guid|recordid",
    Group.ID_OR_TRAIT: f"{_PERSON}|{_HOUSEHOLD}",
    Group.BLOCK: rf"{_OF_DESIGN}?(?:block|strat(?:a|um)?|pair|triplet)(?:{_ID}|name)?|matchedset",
    Group.CLUSTER: rf"{_OF_DESIGN}?clust(?:er)?(?:{_ID}|name)?",
    Group.PLACE: rf"(?:id)?{_PLACE}(?:{_ID}|name)?",
    Group.OTHER_ID: rf"(?!.*{_NO_GROUP}id$).+id|id(?!{_NO_GROUP}$).+",
}

# A date counts as the time of assignment by the first of these that fits its words. Others may be, or may not.
_WHEN = _any_of("date day time timestamp datetime ts dt ds week month hour at on utc local of id number fecha datum")
_ASSIGNED = _any_of("assign expos enrol randomi allocat bucket entry entered recruit")
_TIMES = (
    rf".*\b{_ASSIGNED}\w*.*",
    rf"(?:(?:{_WHEN}|event|log|experiment|report|calendar|partition) )*{_WHEN}|round|period|phase|cohort|ramp",
    rf".*\b{_any_of('signup sign.up signed.up regist join creat first.seen first.visit')}\w*.*",
)
_MOVABLE = re.compile(
    r"\b"
    + _any_of(
        "pay paid purchas bought order checkout conver churn cancel last latest end exit complet finish return click "
        "open respon repl deliver ship death died discharg follow outcome updat modif clos renew refund activat redeem "
        "redemp upgrad subscri unsub due expir interview survey submi birth dob"
    )
)
_NUMBERED_TIME = re.compile(
    r"(?:\w+ )?(?:date|day|timestamp|ts|dt|ds|week|month|at)(?: (?:id|number))?|round|period|phase|cohort|ramp"
)
_ROUND = re.compile(r"(?:survey|data)?(?:wave|round)(?:id|no|number)?|survey|timepoint|redcapeventname")
_MAYBE_ROUND = re.compile(r"time|t|period|phase|year|post|visit|endline|followup|assessment|occasion")

_FILLERS = {
    "total",
    "num",
    "number",
    "of",
    "unique",
    "count",
    "sum",
    "daily",
    "cumulative",
    "cum",
    "running",
    "to",
    "date",
}
_SUMMARY = {
    "n": "n visitors users participants recipients customers subjects people units samplesize nobs obs observations",
    "events": "impressions sessions views pageviews visits exposures trials sent sends delivered size count total",
    "successes": "successes conversions converted converters clicks signups purchasers buyers responders opens",
}
_MOMENTS = {
    "mean": {"mean", "avg", "average"},
    "sd": {"sd", "std", "stdev", "stddev", "deviation"},
    "variance": {"variance", "var"},
}


@lru_cache(maxsize=2**16)
def name_key(name: str) -> str:
    """Equal for names that differ only in case, spaces, hyphens and underscores."""
    return re.sub(r"[\s_-]+", "_", unicodedata.normalize("NFC", unescape_formula(name)).strip(' \t\xa0"').casefold())


def words_of(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())


@lru_cache(maxsize=2**16)
def group_named(name: str) -> Group | None:
    joined = "".join(words_of(name))
    return next((kind for kind, pattern in _GROUPS.items() if re.fullmatch(pattern, joined)), None)


def time_rank(name: str) -> int | None:
    """How surely a column of dates is the time of assignment, from 0 to `UNSURE_TIME`. None if it plainly is not."""
    words = " ".join(words_of(name))
    if _MOVABLE.search(words):
        return None
    return next((rank for rank, pattern in enumerate(_TIMES) if re.fullmatch(pattern, words)), UNSURE_TIME)


PLAIN_TIME, ARRIVAL_TIME, UNSURE_TIME = 1, 2, len(_TIMES)


def may_number_time(name: str) -> bool:
    """Whether the column can stand for time even where it holds numbers or words."""
    return bool(_NUMBERED_TIME.fullmatch(" ".join(words_of(name))))


def round_named(name: str) -> bool | None:
    """True for a survey round, None for a name that may be one."""
    joined = "".join(words_of(name))
    return True if _ROUND.fullmatch(joined) else None if _MAYBE_ROUND.fullmatch(joined) else False


@lru_cache(maxsize=2**16)
def figure_named(name: str) -> str | None:
    """The figure of a summary: n, events (an n that a log may hold too), successes, mean, sd or variance."""
    words = words_of(name)
    if "error" in words or "err" in words:
        return None
    core = [word for word in words if word not in _FILLERS] or words[-1:]
    joined = "".join(core[1:] if core[0:1] == ["n"] and len(core) > 1 else core)
    moments = [figure for figure, usual in _MOMENTS.items() if usual.intersection(words)]
    return next(
        (figure for figure, usual in _SUMMARY.items() if joined in usual.split()), moments[-1] if moments else None
    )


def says_cumulative(name: str) -> bool:
    return bool(re.search(r"\b(cum|cumul\w*|running|to date|ytd)\b", " ".join(words_of(name))))
