"""Write FOLDER/store.zip: a store into which an earlier release imported the files beside it.

FOLDER is released/ for format 1, and released/2 for format 2. Run it with that release's Python, and its
`tests` folder on PYTHONPATH. Each file has one row erased.
"""

import json
import shutil
import sys
import tempfile
from pathlib import Path

from attestmem import Memory
from attestmem.importing import ImportOptions, import_file
from support.standin import StandInModels

HERE = Path(sys.argv[1])


def main():
    with tempfile.TemporaryDirectory() as folder:
        with Memory.open(folder, models=StandInModels()) as memory:
            for name, options in json.loads((HERE / "options.json").read_text()).items():
                import_file(memory, HERE / name, ImportOptions(**options))
            memory.erase(records=[each.id for each in memory.records() if "GONE" in each.text])
            memory.erase(subject="gone ")
        for disposable in ("index", "locks"):
            shutil.rmtree(Path(folder, disposable), ignore_errors=True)
        shutil.make_archive(str(HERE / "store"), "zip", folder)


if __name__ == "__main__":
    main()
