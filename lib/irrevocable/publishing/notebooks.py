"""The two forms of an executed notebook: the page that the book renders, and the copy that nbval checks against."""

import json
from pathlib import Path

import nbformat
from nbformat import NotebookNode
from nbformat.v4 import new_markdown_cell

from irrevocable.execution import notes, outputs

KERNEL = {"display_name": "Python 3", "language": "python", "name": "python3"}


def stored_form(executed: Path) -> NotebookNode:
    """The notebook as it is committed: outputs kept, but no paths, timings or images, which `results/` holds."""
    notebook = _without_papermill(executed)
    for output in outputs(notebook, "image"):
        output["data"] = {"text/plain": "<figure>"}
    return notebook


def page_form(executed: Path, name: str) -> NotebookNode:
    """The notebook as a chapter: the finding under the question, prose as prose, and numbered, captioned figures."""
    notebook = _without_papermill(executed)
    findings = [output["data"]["text/markdown"] for output in outputs(notebook, "finding")]
    cells = [part for cell in notebook.cells for part in _page_cells(cell, name)]
    if findings:
        cells.insert(1, new_markdown_cell("\n\n".join([":::{admonition} Finding\n:class: finding", *findings, ":::"])))
    notebook.cells = cells
    return notebook


def _without_papermill(executed: Path) -> NotebookNode:
    notebook = nbformat.read(executed, as_version=4)
    notebook.metadata = nbformat.from_dict({"kernelspec": KERNEL, "language_info": {"name": "python"}})
    notebook.cells = [cell for cell in notebook.cells if "injected-parameters" not in cell.metadata.get("tags", ())]
    code_cells = [cell for cell in notebook.cells if cell.cell_type == "code"]
    for cell in notebook.cells:
        cell.metadata = nbformat.from_dict({"tags": cell.metadata.tags} if cell.metadata.get("tags") else {})
    for count, cell in enumerate(code_cells, start=1):
        cell.execution_count = count
        cell.outputs = [output for output in cell.outputs if output.get("name") != "stderr"]
        for output in cell.outputs:
            if "execution_count" in output:
                output.execution_count = count
    return notebook


def _page_cells(cell: NotebookNode, name: str) -> list[NotebookNode]:
    """A cell, followed by its outputs in order; code that only presents results is folded or left out."""
    if cell.cell_type != "code":
        return [cell]
    shown, cell.outputs = cell.outputs, []
    if cell.source.startswith(("chapter.say(", "chapter.finding(", "chapter.quote(")):
        cell.metadata.tags = ["remove-input"]
    elif "parameters" not in cell.metadata.get("tags", ()) and _is_set_up_or_display(cell.source):
        cell.metadata.tags = ["hide-input"]
    parts = [cell]
    for output in shown:
        role = notes(output).get("role")
        if role in ("prose", "notice", "caption"):
            parts.append(new_markdown_cell(_markdown(output, name)))
        elif role in ("table", "headline"):
            parts.append(new_markdown_cell(output["data"]["text/html"]))
        elif role not in ("files", "finding", "image"):
            holder = nbformat.v4.new_code_cell(metadata={"tags": ["remove-input"]})
            holder.outputs = [output]
            parts.append(holder)
    return parts


def _is_set_up_or_display(source: str) -> bool:
    return source.startswith(("import ", "from ", "chapter.")) or "chapter.figure(" in source


def _markdown(output: NotebookNode, name: str) -> str:
    text, note = output["data"]["text/markdown"], notes(output)
    if note["role"] != "caption":
        return text
    label = f"{name}/{note['name']}".replace("/", "-").replace("_", "-")
    options = f":name: {label}\n:alt: {json.dumps(note['alt'], ensure_ascii=False)}"
    return f":::{{figure}} /results/{name}/{note['name']}.png\n{options}\n\n{text}\n:::"
