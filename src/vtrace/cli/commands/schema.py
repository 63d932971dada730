import json
import pkgutil

import click

_MODELS = {
    "diagnosis": "vtrace.model.diagnosis:Diagnosis",
    "brief": "vtrace.model.brief:Brief",
    "check": "vtrace.model.check:Check",
    "incident": "vtrace.model.incident:Incident",
    "run": "vtrace.model.history:RunEntry",
    "diff": "vtrace.model.history:Comparison",
    "report": "vtrace.app.share.report:Report",
}


@click.command("schema")
@click.argument("name", type=click.Choice(list(_MODELS)), default="diagnosis")
def command(name: str) -> None:
    """Print the JSON Schema of a diagnosis, or of another output."""
    schema = pkgutil.resolve_name(_MODELS[name]).model_json_schema(mode="serialization")
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    click.echo(json.dumps(dialect | schema, indent=2))
