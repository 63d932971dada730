"""Runs every check of a launch."""

from vtrace.detect.launch import flags, json_fields, registries, rules, values, variables
from vtrace.detect.launch.view import LaunchView
from vtrace.model.deployment import Deployment
from vtrace.model.findings import Finding

_ARGUMENT_CHECKS = (flags, values, json_fields, registries, variables, rules)


def find_in_arguments(deployment: Deployment) -> list[Finding]:
    """What the words of the launch decide alone. Only the first finding for a setting is kept."""
    launch = deployment.run.launch
    if launch.style != "serve" or not launch.complete:
        return []
    view = LaunchView(deployment)
    findings = (finding for checks in _ARGUMENT_CHECKS for finding in checks.find(view))
    by_setting: dict[str, Finding] = {}
    for finding in sorted(findings, key=lambda finding: "unsure" in finding.values):
        by_setting.setdefault(finding.values["setting"], finding)
    return list(by_setting.values())
