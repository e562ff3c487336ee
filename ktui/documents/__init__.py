"""The documents that a team publishes: one for each kernel, one for each technique, an index.

Start at `publishing`, which plans the files and writes them. On the way there:

1. `gathering` puts what is known of a kernel into a `dossier`, with its `attempts`, `results`,
   `computation`, `contract`, `changes`, `counters` and `sweeps`.
2. `pages` fills the layouts in memory_templates/documents/ with it. Their sentences are in
   language/book/documents.toml, their figures come through `citations` and `race_citations`, and
   their plots from `progress_plot`, `roofline` and `scan_plot`.
3. `file_updates` sets each page beside its file, and `sections` keeps what people wrote there.
"""
