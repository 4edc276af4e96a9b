"""Write mem0_export.json, beside this script, with the real `mem0ai` (the `peers` dependency group).

Nothing leaves the machine: telemetry is off, `infer=False` calls no language model, and the embedder is
local. Vectors are no part of an export, so the choice of embedder does not show in it.
"""

import json
import os
import tempfile
from pathlib import Path


def main():
    with tempfile.TemporaryDirectory() as folder:
        # mem0 reads both when it is imported.
        os.environ.update(MEM0_TELEMETRY="False", MEM0_DIR=folder)
        from langchain_core.embeddings import DeterministicFakeEmbedding
        from mem0 import Memory
        from mem0.utils.factory import EmbedderFactory, LlmFactory

        class LocalEmbedder:
            def embed(self, text, memory_action=None):
                return [float(x) for x in DeterministicFakeEmbedding(size=16).embed_query(text)]

        # mem0 builds clients for hosted models even if it is never going to call them.
        EmbedderFactory.create = lambda *arguments, **options: LocalEmbedder()
        LlmFactory.create = lambda *arguments, **options: None
        vectors = {"path": f"{folder}/qdrant", "embedding_model_dims": 16}
        memory = Memory.from_config(
            {
                "vector_store": {"provider": "qdrant", "config": vectors},
                "history_db_path": f"{folder}/history.db",
            }
        )
        memory.add("Allergic to penicillin", user_id="00417", metadata={"ward": 4}, infer=False)
        message = {"role": "user", "name": "Zoë", "content": "Préfère être appelée le matin"}
        memory.add([message], user_id="00417", agent_id="triage", infer=False)
        memory.add("Escalate refunds above 500 EUR", agent_id="billing-bot", infer=False)
        memory.add("The caller was verified by postcode", run_id="call-88", infer=False)
        export = {"results": []}
        for owner in ({"user_id": "00417"}, {"agent_id": "billing-bot"}, {"run_id": "call-88"}):
            export["results"] += memory.get_all(filters=owner, top_k=1000)["results"]
        memory.vector_store.client.close()
    Path(__file__).with_name("mem0_export.json").write_text(json.dumps(export, indent=1) + "\n")


if __name__ == "__main__":
    main()
