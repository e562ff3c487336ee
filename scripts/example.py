"""Plays the demo, writes its documents and lessons, and copies them with all that they link to.

    python scripts/example.py FOLDER [--lang zh] [--played DEMO]

Every figure is measured while the script runs, on this machine's device, or was measured in DEMO.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from urllib.parse import unquote, urlsplit

from markdown_it import MarkdownIt

from ktui.demo.script import KERNEL_NAME


def links_of(page):
    """The files that a Markdown page links to, or shows as pictures."""
    for block in MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8")):
        for token in block.children or ():
            if address := token.attrs.get("href") or token.attrs.get("src"):
                yield (page.parent / unquote(urlsplit(address).path)).resolve()


def reachable(root):
    """The documents, and every file that a chain of links leads to."""
    found = sorted(root.glob("docs/**/*.md"))
    for page in found:  # The list grows as links are followed.
        if page.suffix != ".md":
            continue
        for target in links_of(page):
            if not (target.is_file() and target.is_relative_to(root)):
                sys.exit(f"{page} links to {target}, which is no file of the demo.")
            if target not in found:
                found.append(target)
    return found


def copy_documents(root, folder):
    """Copy the project's documents, and all that they link to, into `folder`."""
    for path in reachable(root):
        copy = folder / path.relative_to(root)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, copy)


def ktui(folder, *arguments):
    """Run a command of ktui in `folder`, and exit with it if it fails."""
    # Without this, the spare worker would outlive the script by ten minutes.
    environment = {"KTUI_SPARE_SECONDS": "10", **os.environ}
    command = [sys.executable, "-m", "ktui", *arguments]
    if status := subprocess.run(command, cwd=folder, env=environment).returncode:
        sys.exit(status)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="a new or empty folder")
    parser.add_argument("--lang", choices=("en", "zh"), default="en")
    parser.add_argument("--played", type=Path, help="a demo that was played elsewhere")
    options = parser.parse_args()
    folder = options.folder
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        parser.error(f"{folder} is not an empty folder")
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch, "demo").resolve()
        if options.played:
            shutil.copytree(options.played, root, symlinks=True)
        else:
            ktui(scratch, "demo", root, "--headless", "--lang", options.lang)
            ktui(root, "profile", "collect", KERNEL_NAME)
        ktui(root, "study", KERNEL_NAME, "--export", "--lang", options.lang)
        ktui(root, "docgen", KERNEL_NAME, "--lang", options.lang)
        copy_documents(root, folder)
    print(f"Start at {folder}/docs/kernel-opt/{KERNEL_NAME}.md")


if __name__ == "__main__":
    main()
