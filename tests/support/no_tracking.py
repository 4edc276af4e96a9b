"""Import this before an agent framework, so that its maker is sent nothing whatever the environment says."""

import os

for _name in ("LANGSMITH_TRACING", "LANGSMITH_TRACING_V2", "LANGCHAIN_TRACING", "LANGCHAIN_TRACING_V2"):
    os.environ[_name] = "false"
os.environ |= {
    "OPENAI_AGENTS_DISABLE_TRACING": "true",
    "FASTMCP_CHECK_FOR_UPDATES": "off",
    "FASTMCP_TELEMETRY_MODE": "off",
    "LOGFIRE_SEND_TO_LOGFIRE": "false",
}
