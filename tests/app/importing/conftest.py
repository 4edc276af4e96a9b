import io
import json
import re
import zipfile

import pytest

from attestmem.importing import ImportOptions, import_file


class Seen:
    """Stands where the store would, and keeps the rows as they are sent."""

    written = existing = erased = 0

    def __init__(self):
        self.rows = []

    def import_rows(self, rows, *, check=False, run=None):
        self.rows += [] if check else [row.fields for row in rows]
        return self

    def records(self, subject, *, where):
        return []

    def finish_import(self, run):
        pass

    def __getitem__(self, field):
        return [row.get(field) for row in self.rows]


@pytest.fixture
def save(tmp_path):
    def write(content, name="file"):
        if not isinstance(content, str | bytes):
            content = json.dumps(content)
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return write


@pytest.fixture
def read(save):
    def run(content, name="file", **options):
        seen = Seen()
        seen.summary = import_file(seen, save(content, name), ImportOptions(**options))
        seen.said = "\n".join(seen.summary.warnings)
        return seen

    return run


@pytest.fixture
def ods():
    """A workbook from the XML of its rows, in which t, o, x and c stand for the usual prefixes."""

    def make(rows):
        base = "urn:oasis:names:tc:opendocument:xmlns"
        names = {"t": "table", "o": "office", "x": "text", "c": "calcext"}
        xml = f'<o:body><o:spreadsheet><t:table t:name="A">{rows}</t:table></o:spreadsheet></o:body>'
        xml = re.sub(r"(?<=[</ ])([toxc]):", lambda found: f"{names[found[1]]}:", xml)
        spaces = " ".join(f'xmlns:{name}="{base}:{name}:1.0"' for name in names.values())
        with zipfile.ZipFile(data := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
            archive.writestr("META-INF/manifest.xml", "<manifest/>")
            archive.writestr(
                "content.xml", f"<office:document-content {spaces}>{xml}</office:document-content>"
            )
        return data.getvalue()

    return make
