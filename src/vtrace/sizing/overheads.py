"""What vLLM's trial run measures beside the weights. docs/memory.md gives the sources."""

from vtrace.model.memory import GIB
from vtrace.sizing.plan import Plan
from vtrace.sizing.shape import Shape, mlp_matrices

# The sampler holds the logits in 16 bits and three copies in 32. Before 0.17 it also sorted them.
_BYTES_FOR_LOGIT = 14.5
_BYTES_FOR_SORTED_LOGIT = 38
# The input, the residual, a norm's output and the layer's output.
_HIDDEN_COPIES = 4
_ENCODER_GIB = 0.2
_LIBRARIES_GIB = 0.25
# NCCL and the all-reduce buffers, which are much larger on GPUs with NVSwitch.
_COMMUNICATION_GIB = 0.4
_NVSWITCH_COMMUNICATION_GIB = 1.85
_NVSWITCH_CAPABILITIES = range(90, 110)
_GRAPH_GIB_FOR_LAYER = 0.026
_LARGEST_GRAPH_BATCH = 512


def activations_gib(shape: Shape, plan: Plan, *, has_sampler: bool) -> float:
    """The peak is in the widest MLP or in the sampler. The experts' workspace is extra."""
    text, token_bytes = shape.config.text, plan.step_tokens * plan.value_bytes
    has_dense = any(layer.has_mlp and not layer.has_experts for layer in shape.layers)
    width = (shape.mlp_width if has_dense else shape.shared_width) / plan.tensor
    peak = token_bytes * (mlp_matrices(text) * width + _HIDDEN_COPIES * shape.hidden)
    if has_sampler and not plan.is_pooling:
        each = _BYTES_FOR_SORTED_LOGIT if plan.is_before("0.17") else _BYTES_FOR_LOGIT
        peak = max(peak, plan.sequences * shape.vocab * each + token_bytes * shape.hidden)
    if any(layer.has_experts for layer in shape.layers):
        widest = max(2 * shape.expert_width / plan.tensor, shape.hidden)
        peak += token_bytes * text.count("num_experts_per_tok") * (widest + shape.hidden)
    has_encoder = shape.config.is_multimodal and not plan.is_on("--language-model-only")
    return peak / GIB + (_ENCODER_GIB if has_encoder else 0)


def non_torch_gib(plan: Plan) -> float:
    if plan.tensor * plan.replicas == 1:
        return _LIBRARIES_GIB
    has_switch = plan.tensor > 1 and plan.capability in _NVSWITCH_CAPABILITIES
    return _LIBRARIES_GIB + (_NVSWITCH_COMMUNICATION_GIB if has_switch else _COMMUNICATION_GIB)


def graphs_gib(plan: Plan, layers: int) -> float:
    mode = plan.run.settings.get("--compilation-config", "")
    if plan.is_on("--enforce-eager") or '"NONE"' in mode.upper():
        return 0
    return _GRAPH_GIB_FOR_LAYER * layers * min(1, 2 * plan.sequences / _LARGEST_GRAPH_BATCH)
