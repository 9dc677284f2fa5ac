"""thalweg serve"""

import logging
from contextlib import suppress
from pathlib import Path
from typing import Annotated

from thalweg._cli.flags import Answers, Jobs, Kept, ModelPath, MovedEncoder
from thalweg._cli.output.terminal import console, entry, note
from thalweg._cli.parsing import Option
from thalweg._errors import InputError, import_extra


def serve(
    model_path: ModelPath,
    options: Answers,
    host: Annotated[
        str,
        Option(metavar="ADDRESS", help="Where to listen: 127.0.0.1, this machine only, unless set."),
    ] = "127.0.0.1",
    port: Annotated[int, Option(metavar="N", help="8000 unless set; 0 takes any free one.")] = 8000,
    max_body: Annotated[
        float, Option(metavar="MB", help="Refuse a larger request: 10 megabytes unless set.")
    ] = 10,
    keep: Kept = None,
    embedding: MovedEncoder = None,
    n_jobs: Jobs = None,
) -> None:
    """Answer HTTP requests with a model's predictions."""
    for module in ("starlette", "uvicorn", "prometheus_client"):
        import_extra(module, "serve")
    from thalweg._compiled.threads import thread_count
    from thalweg._jobs.load import load_model
    from thalweg._model.trust.description import describe_uncovered
    from thalweg._server.app import Server, listen
    from thalweg._server.served import ModelFile, ServedModel, log

    if not 0 < max_body <= 1000:
        raise InputError(f"--max-body cannot be {max_body:g}. Give megabytes, up to 1000.")
    if not host:
        raise InputError("--host is empty. Give 127.0.0.1 for this machine only, or 0.0.0.0 for any.")
    kept = [name.strip() for name in ",".join(keep or ()).split(",") if name.strip()]
    file = ModelFile(
        Path(model_path),
        lambda: ServedModel(load_model(model_path, embedding), options, kept, thread_count(n_jobs)),
    )
    logging.basicConfig(format="%(asctime)s %(message)s")
    log.setLevel(logging.INFO)
    # Uvicorn raises the signal again once it has finished its requests, and that is an orderly end.
    with listen(host, port) as listener, suppress(KeyboardInterrupt):
        address = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
        screen = console(stderr=True)
        entry(screen, "Serving", f"{model_path} at {address}")
        entry(
            screen, "Routes", f"POST /predict (up to {max_body:g} MB), GET /health, /metrics, /openapi.json"
        )
        current = file.current
        for text in filter(
            None, [current.silence, options.interval and describe_uncovered(current.model, options.interval)]
        ):
            note(screen, str(text))
        Server(file, round(max_body * 1e6)).run(listener)
