"""The `view` command."""

from contextlib import suppress
from pathlib import Path
from threading import Thread
from typing import Annotated

from typer import Argument, Option

from ..output import chatter_to_stderr


def view(
    run: Annotated[
        Path, Argument(metavar="RUN", help="A run, an eval or an ablation, finished or not.")
    ],
    export: Annotated[
        Path | None,
        Option(
            metavar="FILE",
            help="Write a new file instead: the page as .html, the learning curve as .svg or .png, "
            "or a replay as .gif.",
        ),
    ] = None,
    beside: Annotated[
        Path | None, Option(metavar="RUN", help="A second folder, to watch side by side.")
    ] = None,
    episodes: Annotated[
        list[str] | None,
        Option("--episode", metavar="BATCH[/SEED]", help="The replay to show. Twice for two."),
    ] = None,
    port: Annotated[int, Option(min=0, max=65535, help="Default: any free one.")] = 0,
    no_browser: Annotated[bool, Option("--no-browser", help="Only print the address.")] = False,
) -> None:
    """Open a web page on a run: its curves, replays and skills."""
    from ...viewer.site import Site
    from ...viewer.summary import summarise
    from ..display import note

    site = Site.of(run, beside, episodes or ())
    for folder in site.folders:
        for problem in summarise(folder).problems:
            note(f"Warning: {problem}")
    if export:
        from ...viewer.export import export as write

        with chatter_to_stderr():
            write(site, export, note)
        note(f"Wrote {export}")
        return
    from ...viewer.server import Server

    with Server(site, port) as server, suppress(KeyboardInterrupt):
        print(server.url, flush=True)
        note("Press Ctrl-C to stop.")
        if not no_browser:  # Opening can block until the browser closes.
            Thread(target=_open, args=[server.url], daemon=True).start()
        server.serve_forever()


def _open(url: str) -> None:
    import webbrowser

    webbrowser.open(url)
