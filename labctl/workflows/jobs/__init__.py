"""A module for each job, with its spec, its result and its work. Each is found by being here.

What a job can declare:

- A pydantic `Field` gives an option its default, limits, label and help. A `Literal` or `Choices`
  gives it choices, and `Unset` a word for being empty.
- `Reads` or `Writes`, or a ready type in `workflows/fields.py`, has a path's content tracked, kept
  when replaced, and followed when a project moves.
- `files.write_export` and `files.replacing` write a file, and keep the old one.
- `commands` names the command, and `runs` has a `RunKind` for each routine of its own.
- The result's `headline` chooses the main figure, and its `charts` draw it.
- A `WorkFolder`, from `runs/work.py`, lets it resume after an interruption.
"""
