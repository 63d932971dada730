import json
import random
import re

import pytest

from fake_secrets import BASE62, BASE64, SCANNER_SHAPES, spell
from vtrace.redact.sharing import sharing_redactor


def redact(text, *patterns):
    redactor = sharing_redactor(patterns)
    redactor.learn(text)
    return redactor.mask(text)


# What stands between « and » is masked, and nothing else.
MASKED = {
    "SECRET": [
        "non-default args: {'api_key': ['«first-key»', '«second-key»'], 'port': 8001}",
        "Namespace(api_key='«test»', hf_token=None, tokenizer='test')",
        "vllm serve m --api-key «first-key1» «second-key2» --port 8001",
        "vllm serve m --api-key=«abc123» --hf-token '«a b c»'",
        '["vllm", "serve", "--api-key", "«plum-tree»", "--port", "1"]',
        "VLLM_API_KEY=«my_secret_key» HF_TOKEN=«abc» vllm serve m",
        "docker run -e MY_SERVICE_TOKEN=«plum» -e DB_PASSWORD=«p@ss!w0rd» image",
        "      HUGGING_FACE_HUB_TOKEN:  «plum-tree»",
        "api-key: «plum-tree»",
        "    - name: HF_TOKEN\n      value: «plum-tree»",
        '- name: OTEL_EXPORTER_OTLP_HEADERS\n  value: "«Authorization=Basic a1,x=plum»"',
        "vllm serve m --api_key «first-key1» «second-key2» --port 8001",
        "    Args:\n      --api-key\n      «plum»\n      --port\n      8000",
        '7: - --api-key\n8: - "«1234x»"\n9: - --hf-token\n10: - --port',
        '[\r\n  "--hf-token",\r\n  "«plum»",\r\n  "m"\r\n]',
        "vllm serve m --api-key \\\n    «plum» \\\n    --port 1",
        "GET /w.bin?__token__=«exp=1~hmac=a1»&jwt=«plum»&n=1",
        '{"name": "HF_TOKEN", "value": "«plum-tree»"}',
        "os.environ['HF_TOKEN'] = '«plum-tree»'",
        r"""'extra': '{\"auth\": {\"client_secret\": \"«plum-tree»\"}}'""",
        "extra_config={'token': '«plum-tree-77»', 'password': '«it\\'s»'}",
        "{'accessKeyId': '«plumtree»', 'secretAccessKey': '«peartree»'}",
        "AccountName=a;AccountKey=«cGx1bS10cmVl==»;EndpointSuffix=b",
        "curl -H 'Authorization: Bearer «plum.tree-77»' -u me:«pear» localhost",
        "headers=[(b'authorization', b'Basic «cGx1bTp0cmVl»')]",
        "docker login -u ann -p «passw0rd» nvcr.io",
        "Invalid API key: «plum-tree-77»",
        "Cookie: «a=1; session=plum»",
        "https://huggingface.co/a?Expires=1&Signature=«a~b_c»&Key-Pair-Id=«K24J24Z295AEI9»",
        "redis://:«p@ss/word»@localhost:6379",
        "api_key='«a/b+c=d123»' and later a%2Fb%2Bc%3Dd123".replace("a%2F", "«a%2F") + "»",
        "api_key='«plum-tree-77»' and a title cut at «plum-tr»…",
        "api_key='«cut short",
        "the proxy refused Basic «cGx1bTp0cmVl» and «cGx1bTp0cmU=»",
        "+ echo «cGx1bSB0cmVlIDc3Cg==» | base64 -d",
        "data:\n  hub: «3q2+7w==»\n  tls: |\n    «3q2/7w»\nkind: Secret\nmetadata:\n  name: a",
        '{"kind":"Secret","stringData":{"hub":"«plum»","b":"«pear»"},"type":"Opaque"}',
        "headers=[(b'accept', b'*/*'), (b'x-api-key', b'«plum»'), (b'cookie', b'«a=1»')]",
        "OTEL_EXPORTER_OTLP_HEADERS=x-honeycomb-team=«plum»,x-scope=«pear» vllm serve m",
        "'OTEL_EXPORTER_OTLP_TRACES_HEADERS': 'Authorization=Basic «cGx1bQ==»,dd-key=«pear»'",
        "api_key=&#39;«plum&amp;pear»&#x27;, &quot;hf_token&quot;: &quot;«fig»&quot;, port=1",
        "{\u2018api_key\u2019: [\u2018«plum»\u2019]} vllm serve m \u2014api-key «pear77»",
        '1,"args: {""api_key"": ""«plum»""}",stdout',
        r'{"message": "api_key\u003d\u0027«plum»\u0027 and more"}',
        "[32mapi_key[0m=[36m«plum»[0m",
    ],
    "PROMPT": [
        "41-Prompt: '«Hello»', Output: '«world»'",
        "vllm: error: unrecognized arguments: --system-prompt «be kind to Ann» --n 1",
        "+ client.py --prompt '«is Ann ill»' --prompt-logprobs 1 [--prompt PROMPT]",
        "bad url data:text/plain;charset=utf-8;base64,«3q2+7w==»",
        '{"image/png": "«/9j/4AAQ/Zk+Rg/B/QEA»", "input_audio": {"data": "«Ukl/Ri/Q+AB/QVZ/»"}}',
        "Received request c-1: prompt: '«Don\\'t \"tell\", params: x\\\\»', params: SamplingParams(n=1)",
        'Request c-1 details: prompt: "«it\'s»", prompt_token_ids: None',
        "Generated response c-1 (streaming delta): output: '«Paris»', finish_reason: None",
        "Prompt: '«Hello»', Generated text: '« world»'",
        '{"messages": [{"role": "user", "content": [{"type": "text", "text": "«hi»"}]}]}',
        "SamplingParams(n=1, stop=['«Dear Ann»'], stop_token_ids=[], bad_words=[], regex='«a+»')",
        "Field required [type=missing, input_value=«{'type': 'a', 't...one word.'}», input_type=dict]",
        "DEBUG 03-02 10:00:01 [hermes_tool_parser.py:1] delta_text: «my address is»",
        'response_body={«{"choices": 1»}}',
        "Received request c-1: prompt: '«cut short",
        'HarmonyError: unexpected tokens remaining in message header: «Some("Dear Ann")»',
        "openai_harmony.HarmonyError: Unknown role: «Dear Ann»",
        "FunctionCall(name='pay', arguments='«{\"iban\": 12}»'), id='c'",
        "{'name': 'pay', 'arguments': {«'iban': 12, 'to': ['Ann']»}, 'id': 1}",
        'ValueError: Invalid JSON in tool call arguments: {«"iban": 12, "to": "An»',
        "ValueError: Invalid tool arguments: «the weather at Ann's»",
        "Failed to parse tool call arguments as JSON: «city=Paris, to=Ann»",
        "Bad tool_call arguments for 'pay': «'Dear Ann'»",
        'could not decode function arguments «"Dear Ann"»',
        "Tool call arguments must be a JSON object, got: «Ann»",
        "Failed to parse tool call: [pay(«to='Ann', sum=12»)]",
        "Failed to parse tool call details from: «pay(iban=12)»",
        "Parsed value '«Ann's»' of parameter 'n' is not an integer in tool 'pay'",
        'Failed to parse <tool_call>«{"name": "pay"}</tool_call>»',
        "StructuredOutputsParams(json={«'properties': {'salary': {'minimum': 7}}»}, regex=None)",
        'structured_outputs=Params(json=\'«{"title": "Ann\'s pay"}»\', regex=None)',
        "ClientResponseError: 404, message='Not Found', url='https://«acme.com/scan?id=7»'",
        "Failed to load image from https://«acme.com/scans/7».",
        "Invalid image_url: gs://«acme/scans/7»",
        "No such file or directory: '«scans/seven.png»'",
        "Max retries exceeded with url: /«scans/ann.JPG?v=1» (Caused by",
        "Invalid data URL format: data:image/png;base64,«iVBORw0K»",
        "prompt: \u2018«Ann\u2019s cats\u2019 names»\u2019, params: n=1",
        "Output:    '« Paris»'",
        "vllm-0 server Output:'«Paris»'",
        "INFO [run.py:4] output: '«Paris»'",
        "10:00:01,120 - parser - DEBUG - Model output: «Dear Ann»",
        "Error code: 400 - {'message': 'Unknown recipient: «functions.pay'}»",
        "ImageURL(url='https://«acme.com/scans/7»', detail='auto')",
        '{"name": "pay", "parameters": {«"to": "Ann"»}} is no call',
        "FunctionDefinition(name='pay', description='«Pays Ann»', parameters={«'required': ['a']»})",
        "GET /generate?prompt=«Dear Ann» HTTP/1.1",
        '"GET /generate%3Fprompt%3D«Dear%20Ann» HTTP/1.1" 404',
        '"GET /generate?prompt=«Dear+Ann%21»&n=1 HTTP/1.1" 200',
        "[prompt] «system»\n«Dear Ann»\n[response] «No.»\n«ValueError: 2»\n[ground_truth] «18»\n[score] 1.0",
        "(Task pid=1) [prompt] «a»\n(Task pid=1) «b»\n(Worker pid=2) c\n(Task pid=1) ValueError: d",
        "(Task pid=1) step:1\n(Task pid=1) «the end of an answer»\n(Task pid=1) [ground_truth] «18»",
        r'{"body": "Model output: «Dear Ann»\nValueError: too long", "id": 1}',
    ],
    "IDS": [
        "prompt_token_ids: [«151644, 8948, 198»], lora_request: None",
        "new_token_ids=[[«11»], [«12, 13»]], num_computed_tokens=[8192]",
        "all_token_ids={'c-1': [«5, 6»]}, new_block_ids=[([7],)]",
    ],
    "USER": [
        'File "/home/«ann.lee»/.venv/lib/python3.12/site-packages/vllm/a.py"',
        "/home/«bob»/a and /data/«bob»/b but bob and bobcat",
        "/home/«annlee»/a, /mnt/«annlee»_models and owned by «annlee»",
        "/Users/«zoë»/a /global/homes/a/«annlee»/b /scratch/«jdoe»/c",
        "C:\\Users\\«Ann Lee»\\a.py",
        "/scratch/«ab1234» /e/scratch/«p42»/«jdoe»/cache /scratch/work/«Lee2»/hf_cache",
        "wandb: Currently logged in as: «annlee» («acme-ml») to https://api.wandb.ai. Use",
        "/n/holyscratch01/«acme_lab»/«jdoe»/a /scratch-shared/«kim7»/b",
        "weave: Logged in as Weights & Biases user: «annlee».",
        "wandb: View run at https://wandb.ai/«acme-ml»/«next-model»/runs/1",
        "/tmp/torchinductor_«annlee»/a USER=«jdoe» ~«kim»/b",
    ],
    "HOST": [
        "«gpu-07»:411:502 [0] NCCL INFO done, and later «gpu-07» again, but not gpu-070",
        "Mar  2 10:00:01 «atlas» python[7]: INFO",
        "2026-03-02T10:00:01+0000 «atlas» kernel: NVRM: Xid",
        "srun: error: «n12»: task 0: Exited; *** slurmstepd: *** JOB 4 ON «n13» CANCELLED",
        "HTTPSConnectionPool(host='«mirror»', port=443)",
        "tcp://«head.ray.svc.cluster.local»:6379 s3://«acme-weights»/llama",
        "vllm serve m --host «box-3» MASTER_ADDR=«atlas» hostname: «orion»",
        "failed to connect to [«trn-4»]:29500 and «trn-5»:29500",
        "reached «llm.acme.com» and «a100-3.eu.internal» and «ip-10-0-3-7»",
        "  host      : «atlas»",
        "network addresses of («headnode», 29500), remote=[«rankbox»]:29500",
        "Name:   «vllm-7d9f8b6c5-x2x7k»",
        "[pod/«vllm-6d4cf56db6-x2x7k»/vllm] INFO",
    ],
    "IP": [
        'INFO:     «10.0.0.2»:4000 - "POST /v1/completions HTTP/1.1" 200 OK',
        "(RayWorkerWrapper pid=9, ip=«10.3.7.77») vLLM version 0.10.1.1",
        "NCCL INFO Bootstrap : Using eth0:«172.31.4.9»<0>, peer «8.8.4.4».",
        "[«2001:db8::7»]:8000 «fe80::a00:27ff:fe4e:66a1»%eth0 ::ffff:«10.1.2.3»",
    ],
    "MAC": ["link/ether «02:42:ac:11:00:02» brd"],
    "EMAIL": ["ask «ann.lee+gpu@acme.co.uk».", "a\\n«ann@acme.com»"],
    "GPU": [
        "    Serial Number                         : «1652923017989»",
        "<serial>«1652923017989»</serial>",
        "UUID: GPU-«0b1c2d3e-4f50-6172-8394-a5b6c7d8e9f0» MIG-«1b1c2d3e-4f50-6172-8394-a5b6c7d8e9f0»",
        "0, NVIDIA L4, «1652923017989», 23034 MiB",
    ],
}

KEPT = [
    "Error in extracting tool call: KeyError('name')",
    "Invalid tool arguments: Expecting value: line 1 column 1 (char 0)",
    "TypeError: fwd(): incompatible function arguments. The following argument types are supported:",
    "UnexpectedAstError: Tool call arguments must be literals",
    "Error in extracting tool call from response: name 'x' is not defined",
    "To require a key, pass --api-key\nStarting the server",
    "  - --api-key\n  - $(VLLM_API_KEY)\n  - --tokenizer\n  - gpt2",
    "usage: chat [prompt] [--stream]\nchat: error: no model",
    "vLLM API server version 0.10.1.1, 0.8.5.post1 and 0.1.dev1+g1a2b3c4d5",
    "[pip3] nvidia-curand-cu12==10.3.9.90",
    "nvidia-curand-cu12        10.3.9.90",
    "[conda] nvidia-cusolver-cu12      11.7.3.90                pypi_0    pypi",
    "opencv-python-headless 4.12.0.88",
    "cuDNN version incompatibility: compiled against 9.10.2.21 but found 9.1.0.70",
    "/usr/lib/libcudnn.so.9.1.0.70 nvidia_curand-10.3.9.90.dist-info v1.2.3.4 Driver Version: 535.104.05",
    "VBIOS Version : 96.00.74.00.01, Bus Id 00000000:3B:00.0, kernel 5.15.167.4-microsoft-standard-WSL2",
    "http://0.0.0.0:8000 tcp://127.0.0.1:29500 http://[::]:8000 http://localhost:8000 ipc:///tmp/a-1",
    "https://huggingface.co/meta-llama/Llama-3.1-8B-Instruct/resolve/main/config.json",
    "See https://docs.vllm.ai/en/latest/ and git@github.com:vllm-project/vllm.git",
    "model='nvidia/Llama-3.3-70B-Instruct-FP8', tokenizer='TheBloke/CapybaraHermes-2.5-Mistral-7B-AWQ'",
    'File "/usr/local/lib/python3.12/dist-packages/vllm/v1/worker/gpu_model_runner.py", line 4034',
    "/root/.cache/huggingface/hub/models--Qwen--Qwen3-8B/snapshots/9c925d64d72725edaf899c6cb9c377fd0709d9c5",
    "Tried to allocate 1.50 GiB of 85,899,345,920 bytes on cuda:0; node 0 has 2 GPUs",
    "max_num_batched_tokens=8192, eos_token='</s>', pad_token='<|endoftext|>', stop_token_ids=[2]",
    "api_key=None, hf_token=True, 'api_key': '***', --api-key \"$VLLM_API_KEY\", HF_TOKEN=${HF_TOKEN}",
    "usage: vllm serve [--api-key API_KEY [API_KEY ...]] [--hf-token [HF_TOKEN]]",
    "    hf_hub_download(repo, token=hf_token, api_key=self.api_key, key=make_key(a))",
    "Please set a HF_TOKEN to enable higher rate limits, or use --api-key to set one",
    "KeyError: 'model.layers.0.mlp.experts.w13_weight', Missing key: layers.10.w2_weight_scale",
    "Avg prompt throughput: 0.0 tokens/s; limit_mm_per_prompt={'image': 4}, prompt_token_ids_len=12",
    "Input should be 'auto' [type=literal_error, input_value='int4', input_type=str]",
    "undefined symbol: _ZN3c104cuda29c10_cuda_check_implementationEiPKcS2_ib in c10::Error c10::d",
    "Qwen3VLMoeForConditionalGeneration Mistral3ForConditionalGeneration Sm90TmaWarpSpecializedFP8x2",
    "threading.local, scipy.io, self.local, torch.distributed.io and user@1000.service",
    "/scratch/.venv/lib /scratch/models/Qwen3-8B /scratch/hf_cache/hub",
    "argument --tool-call-parser: invalid choice: 'qwen'; unrecognized arguments: --x {'a': 1}",
    "missing 2 required positional arguments: 'a' and 'b'; extra_headers={'accept': 'text'}",
    "Command output: 'ninja: build stopped'; no token <tool_call> in the tokenizer",
    "image processor loaded from s3://models/acme-vl",
    "for name in ('api_key', 'hf_token'): see the image docs at https://docs.vllm.ai/en/latest",
    '{"content": "INFO 03-02 10:00:01 [core.py:1] Model loading took 15 GiB"}',
    "https://github.com/vllm-project/vllm/issues?q=ValueError+too+few",
    "roles must alternate user/assistant/user/assistant; The hostname of the client socket",
]


@pytest.mark.parametrize(
    ("label", "marked"), [(label, line) for label, lines in MASKED.items() for line in lines]
)
def test_what_is_private_is_masked_and_no_more(label, marked):
    expected = re.sub("«[^»]*»?", f"REDACTED_{label}", marked)
    masked = redact(re.sub("[«»]", "", marked))
    assert re.sub(r"(REDACTED_[A-Z]+)_\d+", r"\1", masked) == expected
    assert redact(masked) == masked


@pytest.mark.parametrize("line", KEPT)
def test_what_a_maintainer_needs_survives(line):
    assert redact(line) == line


@pytest.mark.parametrize("rule", SCANNER_SHAPES)
@pytest.mark.parametrize("around", ["got %s twice", "('%s')", "a\\n%s", "[36m%s", "/%s"])
def test_a_token_that_a_public_scanner_knows_is_masked_by_its_shape(rule, around):
    for seed in range(5):
        token = spell(SCANNER_SHAPES[rule], random.Random(seed))
        masked = redact(around % token).replace("REDACTED_SECRET", "")
        assert not any(token[i : i + 6] in masked for i in range(len(token) - 5))


def test_most_random_words_of_no_known_shape_are_masked():
    words = [spell([(BASE62, 40)], random.Random(seed)) for seed in range(200)]
    assert sum(word in redact(f"got {word} twice") for word in words) <= 4


@pytest.mark.parametrize("separator", ["\n", "\r\n", "\\n", "\n(APIServer pid=1) "])
def test_a_private_key_is_masked_line_by_line(separator):
    rows = [spell([(BASE64, n)], random.Random(n)) for n in (64, 65, 66, 11)]
    text = separator.join(
        ["-----BEGIN RSA " + "PRIVATE KEY-----", *rows, "-----END RSA PRIVATE KEY-----"]
    )
    masked = redact(text)
    assert not any(row[-8:] in masked or row[:8] in masked for row in rows)
    assert masked.count(separator) == 5


def test_each_part_of_a_url_is_masked_as_what_it_is():
    masked = redact("redis://ann:hunter2@cache-0.prod:6379/1")
    assert masked == "redis://REDACTED_USER_1:REDACTED_SECRET_1@REDACTED_HOST_1:6379/1"


def test_one_value_gets_one_placeholder():
    masked = redact("10.0.0.1:80 10.0.0.2:80 10.0.0.1:81")
    assert masked == "REDACTED_IP_1:80 REDACTED_IP_2:80 REDACTED_IP_1:81"


def test_text_that_was_masked_before_keeps_its_numbers():
    assert redact("REDACTED_IP_1 10.0.0.2:80") == "REDACTED_IP_1 REDACTED_IP_2:80"


def test_values_are_followed_however_many_there_are():
    keys = [f"plum-tree-{number:04}x" for number in range(300)]
    masked = redact("\n".join([*keys, *(f"api_key='{key}'" for key in keys)]))
    assert "plum" not in masked


def test_a_user_with_a_common_name_does_not_rewrite_the_code():
    frames = "site-packages/vllm/spec/eagle/a.py in run_eagle_step"
    assert redact(f"/home/eagle/{frames}") == f"/home/REDACTED_USER_1/{frames}"


def test_this_machine_and_account_are_masked_wherever_they_stand(monkeypatch):
    monkeypatch.setattr("platform.node", lambda: "atlas")
    monkeypatch.setattr("getpass.getuser", lambda: "annlee")
    assert redact("annlee lost atlas") == "REDACTED_USER_1 lost REDACTED_HOST_1"


def test_a_users_own_pattern_never_joins_lines():
    assert redact("Acme\nCorp!", r"(?i)acme\s+corp") == "REDACTED_CUSTOM_1\nREDACTED_CUSTOM_2!"


def test_a_picture_in_a_notebook_is_masked_whole():
    picture = "CCtt/Vzd/" + spell([(BASE62, 400)], random.Random(1))
    notebook = json.dumps({"data": {"image/png": f"{picture}\n"}}, indent=1)

    assert json.loads(redact(notebook)) == {"data": {"image/png": "REDACTED_SECRET_1\n"}}
