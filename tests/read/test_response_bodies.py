from vtrace.app.diagnose.case import diagnose_text


def test_a_response_body_without_a_code_is_no_export():
    body = """{"message":"This model's maximum context length is 256 tokens. However, you requested 400 tokens (300 in the messages, 100 in the completion).","type":"BadRequestError"}"""

    assert diagnose_text(body).incidents[0].signature == "context-length-exceeded"
