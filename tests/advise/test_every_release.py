"""Whatever a signature's examples offer under a release is valid in that release."""

import re
import shlex

import pytest
from packaging.requirements import InvalidRequirement, Requirement
from packaging.version import Version

from vtrace.app.diagnose.reading import SourceReader
from vtrace.incidents.case import analyze_case
from vtrace.launch.arguments import data_of
from vtrace.launch.command import apply_command, parse_command
from vtrace.launch.editing import flag_of
from vtrace.library.library import builtin_library
from vtrace.model.fix import Change, Fix
from vtrace.upstream.requirements import allows, requirement
from vtrace.upstream.sections import releases
from vtrace.upstream.table import latest_release, number_of, release_for

LIBRARY = builtin_library()
SIGNATURES = [signature for signature in LIBRARY if signature.fix]
# Its fix changes only how a value is spelled, as in `--enable-prefix-caching False`.
RESPELLS = "unrecognized-arguments"
WITH_CHANGES = [s for s in SIGNATURES if s.id != RESPELLS and any(f.changes for f in s.fix)]
# The last patch of each minor release.
RELEASES = list({number_of(version)[:2]: version for version in releases()}.values())
NAME = re.compile(r"(?<![\w-])--[a-z][\w-]+|\bVLLM_[A-Z0-9_]+")
# vLLM once had a flag of this name too.
DOCKER_OPTION = re.compile(r"--device[ =]/dev/\S+")
UPGRADE = re.compile(r"(?i)\bupgrade (?:\w+ ){0,3}vllm(?![\w-])")
# vLLM assigns these variables, and only ever this value.
ASSIGNED_VALUES = {
    "NCCL_CUMEM_ENABLE": "0",
    "NCCL_NVLS_ENABLE": "0",
    "VLLM_ALLREDUCE_USE_SYMM_MEM": "0",
    "VLLM_ENABLE_V1_MULTIPROCESSING": "0",
    "VLLM_WORKER_MULTIPROC_METHOD": "spawn",
}
# These files assign the variable, and were read: a value that the user gave still decides.
KEEPS_THE_GIVEN_VALUE = {
    "CUDA_VISIBLE_DEVICES": {"v1/engine/core.py"},
    "OMP_NUM_THREADS": {"platforms/cpu.py", "v1/executor/multiproc_executor.py"},
    "VLLM_USE_V1": {"envs.py"},
}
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
    if ASSIGNED_VALUES.get(name, "") != change.new:
        files = release.spec(name, "assigned_variables").get("files", ())
        for file in set(files) - KEEPS_THE_GIVEN_VALUE.get(name, set()):
            if not file.startswith("benchmarks/"):
                yield f"{file} overwrites {name}"


def after_defaults(launch, release):
    """The launch without the flags that only say what the release does anyway."""
    flags = {
        flag: data_of(text)
        for flag, text in launch.flags.items()
        if data_of(text) != release.default(flag)
    }
    return flags, launch.env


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
    if release == latest_release() and UPGRADE.search(fix.summary) and "nightly" not in fix.summary:
        yield f"there is no release to upgrade to: {fix.summary}"
    changed = {change.name for change in fix.changes}
    if not OTHER_RELEASE.search(fix.summary):
        for name in set(NAME.findall(DOCKER_OPTION.sub("", fix.summary))) - changed:
            if release.has(name) is False:
                yield f"the summary names {name}, which does not exist"


def name_of(signature):
    return f"{LIBRARY.path_of(signature.id).parent.name}/{signature.id}"


@pytest.mark.parametrize("signature", SIGNATURES, ids=name_of)
def test_fixes_are_valid_wherever_they_are_offered(signature):
    problems = {}
    for source in distinct_examples(signature):
        for version in RELEASES:
            for fix in fixes_under(source, version, signature):
                for problem in problems_of(fix, release_for(version)):
                    problems.setdefault(problem, []).append(version)

    assert not problems, "; ".join(f"{text} ({at[0]} to {at[-1]})" for text, at in problems.items())


@pytest.mark.parametrize("signature", WITH_CHANGES, ids=name_of)
def test_a_corrected_launch_differs_from_the_original_after_defaults(signature):
    unchanged = {}
    for source in distinct_examples(signature):
        for log in source.logs[:1]:
            if not log.run.launch.complete:
                apply_command(log.run, parse_command("vllm serve acme/chat"))
            for version in RELEASES[::-4]:
                release = release_for(version)
                original = after_defaults(log.run.launch, release)
                for fix in fixes_under(source, version, signature):
                    # What a fix removes may come from the environment, which no log shows.
                    is_set = fix.launch and any(c.action != "remove" for c in fix.changes)
                    if is_set and after_defaults(fix.launch, release) == original:
                        unchanged.setdefault(fix.command, []).append(version)

    assert unchanged == {}


def test_a_variable_that_vllm_overwrites_is_a_problem():
    change = Change(kind="env", name="TORCHINDUCTOR_CACHE_DIR", action="set", new="/tmp/new")

    assert list(problems_of(Fix(summary="Move it", changes=[change]), release_for("0.19.1"))) == [
        "compilation/compiler_interface.py overwrites TORCHINDUCTOR_CACHE_DIR"
    ]


@pytest.mark.parametrize(
    ("summary", "count"), [("Give docker run --device /dev/kfd", 0), ("Pass --device cpu", 1)]
)
def test_an_option_of_docker_is_not_taken_for_a_flag_of_vllm(summary, count):
    assert len(list(problems_of(Fix(summary=summary), release_for("0.30.0")))) == count
