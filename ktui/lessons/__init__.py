"""Teaching a kernel to someone who has inherited it, from its source and its log.

Start at `study`, which opens a kernel as a `subject`, keeps the reader's progress and writes
the `pages`. The rest makes what is shown, as `passages`:

- `course` orders the lessons: the `overview`, the `notation`, each region of the code
  (`region_notes`), each of the `optimisations`, and what the log's `decisions` add.
  `concepts` then explains each term where the reader first meets it.
- `exam` asks about one kernel, and `family` about sister kernels.

The facts come from `ktui.source.anatomy`, and the sentences from language/book/lessons/.
"""
