"""The format of a signature file. docs/writing-signatures.md explains each field."""

from typing import Annotated, Literal, Self

import regex
from pydantic import (
    AfterValidator,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationInfo,
    model_validator,
)

from vtrace.advise.formulas import check_call
from vtrace.model.base import Model
from vtrace.model.fix import Action, Proof
from vtrace.model.incident import Category, Confidence, Severity
from vtrace.model.phase import Phase

MIN_LITERAL_LENGTH = 4
# The tests compile every built-in pattern, which spares each diagnosis from doing so.
TESTED = "tested"
Role = Literal["cause", "symptom", "wrapper", "hazard", "harmless"]


def _check_pattern(pattern: str, info: ValidationInfo) -> str:
    if info.context == TESTED:
        return pattern
    try:
        regex.compile(pattern, regex.MULTILINE)
    except regex.error as error:
        raise ValueError(f"not a regular expression: {error}") from error
    return pattern


def _check_literal(literal: str) -> str:
    if len(literal) < MIN_LITERAL_LENGTH or not literal.isprintable():
        raise ValueError(f"must be {MIN_LITERAL_LENGTH} or more printable characters on one line")
    return literal


Pattern = Annotated[str, AfterValidator(_check_pattern)]
Words = Annotated[str, AfterValidator(_check_literal)]
Identifier = Annotated[str, Field(pattern=r"^[a-z0-9]+(-[a-z0-9]+)*$")]
Sentences = Annotated[list[str], BeforeValidator(lambda v: [v] if isinstance(v, str) else v)]


class Part(Model):
    model_config = ConfigDict(extra="forbid")


class Clue(Part):
    """A line in the same traceback, or elsewhere in the run."""

    literal: Words
    pattern: Pattern | None = None


class Matcher(Part):
    """One way to recognise the fault. Everything given must be seen."""

    literal: Words | None = None
    pattern: Pattern | None = None
    finding: Identifier | None = None
    frame: Pattern | None = None
    phase: list[Phase] = Field(default_factory=list)
    nearby: Clue | None = None
    # The project that prints the literal, when it is not the signature's own.
    printed_by: str | None = None

    @model_validator(mode="after")
    def _has_one_subject(self) -> Self:
        if (self.literal is None) == (self.finding is None):
            raise ValueError("give either `literal` or `finding`")
        return self


class When(Part):
    """Conditions that veto only when the log shows them to be false."""

    phase: list[Phase] = Field(default_factory=list)
    not_phase: list[Phase] = Field(default_factory=list)
    not_frame: Pattern | None = None
    not_text: Pattern | None = None
    not_nearby: list[Words] = Field(default_factory=list)
    setting: dict[str, Pattern] = Field(default_factory=dict)
    not_setting: dict[str, Pattern] = Field(default_factory=dict)
    platform: list[str] = Field(default_factory=list)
    not_platform: list[str] = Field(default_factory=list)
    since: Annotated[str, Field(pattern=r"^\d+(\.\d+)+$")] | None = None
    before: Annotated[str, Field(pattern=r"^\d+(\.\d+)+$")] | None = None


class FixWhen(When):
    # Unlike the other conditions, these must be seen to hold.
    captured: dict[str, Pattern] = Field(default_factory=dict)
    not_captured: dict[str, Pattern] = Field(default_factory=dict)


class Call(Part):
    """May name a formula in `compute`; its other keys are then the formula's arguments."""

    model_config = ConfigDict(extra="allow")

    compute: str | None = None

    @property
    def arguments(self) -> dict[str, str]:
        return {name: str(value) for name, value in (self.model_extra or {}).items()}

    @model_validator(mode="after")
    def _names_a_formula(self) -> Self:
        if self.compute is not None:
            check_call(self.compute, self.arguments)
        elif self.arguments:
            raise ValueError(f"unknown field `{next(iter(self.arguments))}`")
        return self


class Derive(Call):
    name: str
    compute: str


class ChangeRule(Call):
    flag: Annotated[str, Field(pattern=r"^--[a-z][\w.-]*$")] | None = None
    env: Annotated[str, Field(pattern=r"^[A-Za-z_]\w*$")] | None = None
    value: str | None = None

    @model_validator(mode="after")
    def _has_one_target(self) -> Self:
        if self.flag is not None and self.env is not None:
            raise ValueError("give `flag` or `env`, not both")
        if self.flag is None and self.env is None and self.compute is None:
            raise ValueError("give `flag` or `env`")
        return self


class FixRule(Part):
    summary: str
    cost: str
    proof: Proof
    source: str | None = None
    warning: str | None = None
    command: str | None = None
    when: FixWhen = Field(default_factory=FixWhen)
    set_: list[ChangeRule] = Field(default_factory=list, alias="set")
    lower: list[ChangeRule] = Field(default_factory=list)
    raise_: list[ChangeRule] = Field(default_factory=list, alias="raise")
    remove: list[ChangeRule] = Field(default_factory=list)

    @property
    def changes(self) -> list[tuple[Action, ChangeRule]]:
        by_action: dict[Action, list[ChangeRule]] = {
            "lower": self.lower,
            "raise": self.raise_,
            "set": self.set_,
            "remove": self.remove,
        }
        return [(action, rule) for action, rules in by_action.items() for rule in rules]

    @model_validator(mode="after")
    def _cites_its_thread(self) -> Self:
        if self.proof == "thread" and not self.source:
            raise ValueError('`proof = "thread"` needs the thread in `source`')
        return self


class Collect(Part):
    what: str
    command: str | None = None


class Example(Part):
    log: str
    # New values by flag or variable, and captured or derived values by name.
    expect: dict[str, str] = Field(default_factory=dict)


class Signature(Part):
    schema_version: Literal[1] = Field(alias="schema")
    id: Identifier
    aliases: list[Identifier] = Field(default_factory=list)
    title: str
    role: Role = "cause"
    category: Category | None = None
    severity: Severity = "fatal"
    confidence: Confidence = "confirmed"
    project: str = "vLLM"
    general: bool = False
    transient: bool = False
    freezes: bool = False
    overrides: list[Identifier] = Field(default_factory=list)
    explains: list[Identifier] = Field(default_factory=list)
    supports: list[Identifier] = Field(default_factory=list)
    explain: Sentences
    avoid: Sentences = Field(default_factory=list)
    sources: list[str] = Field(min_length=1)
    match: list[Matcher] = Field(min_length=1)
    when: When = Field(default_factory=When)
    context: list[Clue] = Field(default_factory=list)
    derive: list[Derive] = Field(default_factory=list)
    fix: list[FixRule] = Field(default_factory=list)
    collect: list[Collect] = Field(default_factory=list)
    example: list[Example] = Field(min_length=1)
    near_miss: list[Example] = Field(default_factory=list)

    @model_validator(mode="after")
    def _fits_its_role(self) -> Self:
        if self.role in ("cause", "hazard") and self.category is None:
            raise ValueError(f"a {self.role} needs a `category`")
        if self.role in ("symptom", "wrapper") and not self.collect:
            raise ValueError(f"a {self.role} needs a `collect` step")
        return self


class Silence(Part):
    silence: list[Identifier]
