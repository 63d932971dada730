"""Whatever a signature's examples offer under a release is valid in that release."""

import re
import shlex

import pytest
from packaging.requirements import InvalidRequirement, Requirement
from packaging.version import Version

from vtrace.app.diagnose.reading import SourceReader
from vtrace.incidents.case import analyze_case
from vtrace.launch.editing import flag_of
from vtrace.library.library import builtin_library
from vtrace.upstream.requirements import allows, requirement
from vtrace.upstream.sections import releases
from vtrace.upstream.table import number_of, release_for

LIBRARY = builtin_library()
SIGNATURES = [signature for signature in LIBRARY if signature.fix]
# The last patch of each minor release.
RELEASES = list({number_of(version)[:2]: version for version in releases()}.values())
NAME = re.compile(r"(?<![\w-])--[a-z][\w-]+|\bVLLM_[A-Z0-9_]+")
OTHER_RELEASE = re.compile(r"(?i)upgrade|downgrade|go back|newer|\b0\.\d+")


def fixes_under(source, version, signature):
    for log in source.logs:
        log.run.vllm_version = version
    incidents = analyze_case([source], LIBRARY).incidents
    return [fix for i in incidents if i.signature == signature.id for fix in i.fixes]


def distinct_examples(signature):
    """One example for each different set of fixes."""
    sources = {}
    for example in signature.example:
        reader = SourceReader("-", LIBRARY)
        reader.feed((example.log or "").encode())
        source = reader.finish()
        if not any(log.run.vllm_version for log in source.logs):
            fixes = fixes_under(source, None, signature)
            sources.setdefault(str([(f.command, f.changes, f.summary[:20]) for f in fixes]), source)
    return sources.values()


def problems_of_change(change, release):
    name = change.name if change.kind == "env" else flag_of(change)
    if change.action == "remove":
        return
    if release.has(name) is False:
        yield f"{name} does not exist"
    if change.new is not None and release.accepts(name, change.new) is False:
        yield f"{name} refuses {change.new}"


def problems_of_pip_command(command, release):
    words = shlex.split(command.rpartition("pip install")[2].split("&&")[0])
    for word in words:
        try:
            wanted = Requirement(word)
        except InvalidRequirement:
            continue
        if wanted.name == "vllm":
            return
        pin = requirement(release, wanted.name) or ""
        limits = [*wanted.specifier, *(Requirement(pin).specifier if pin else ())]
        near = [v for limit in limits for v in versions_near(limit.version)]
        fits = [v for v in near if wanted.specifier.contains(v) and allows(release, wanted.name, v)]
        if pin and wanted.specifier and not fits:
            yield f"{word} breaks the pin {pin}"
        if not wanted.specifier and re.search("<|==", pin) and {"-U", "--upgrade"} & set(words):
            yield f"upgrading {word} passes the pin {pin}"


def versions_near(text):
    major, minor, patch, *_ = (*Version(text.rstrip(".*")).release, 0, 0)
    below = f"{major}.{minor - 1}.99" if minor else f"{max(major - 1, 0)}.99"
    return [text.rstrip(".*"), f"{major}.{minor}.{patch + 1}", below]


def problems_of(fix, release):
    for change in fix.changes:
        yield from problems_of_change(change, release)
    if fix.command and not fix.changes and "pip install" in fix.command and not fix.warning:
        yield from problems_of_pip_command(fix.command, release)
    changed = {change.name for change in fix.changes}
    if not OTHER_RELEASE.search(fix.summary):
        for name in set(NAME.findall(fix.summary)) - changed:
            if release.has(name) is False:
                yield f"the summary names {name}, which does not exist"


@pytest.mark.parametrize(
    "signature", SIGNATURES, ids=lambda s: f"{LIBRARY.path_of(s.id).parent.name}/{s.id}"
)
def test_fixes_are_valid_wherever_they_are_offered(signature):
    problems = {}
    for source in distinct_examples(signature):
        for version in RELEASES:
            for fix in fixes_under(source, version, signature):
                for problem in problems_of(fix, release_for(version)):
                    problems.setdefault(problem, []).append(version)

    assert not problems, "; ".join(f"{text} ({at[0]} to {at[-1]})" for text, at in problems.items())
