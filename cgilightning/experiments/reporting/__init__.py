"""The report: from runs to results, to tables and charts, to files."""

import logging

# Or they would print their complaints about a read-only home, the font list and a font's tables.
for _library in ("matplotlib", "fontTools"):
    logging.getLogger(_library).addHandler(logging.NullHandler())
