import os

# Left out rather than skipped, since no package of the server can be installed in CI.
collect_ignore = [] if os.environ.get("ATTESTMEM_TEST_QDRANT_BINARY") else ["test_real_server.py"]
