"""Send the `eagle_rag` logger to its files and to the live feed. Only our own programs do this."""

import datetime
import json
import logging
import re
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path

from eagle_rag import disk, telemetry
from eagle_rag.config import Settings
from eagle_rag.errors import BadSetting
from eagle_rag.monitoring.feed import Feed, Line
from eagle_rag.monitoring.secrets import redactor

feed = Feed()
_handlers: list[logging.Handler] = []
_ENTRY = re.compile(r"^(\d{4}-\S+\+00:00) ([A-Z]+) +(?:\[([^]\s]+)\] )?(.*(?:\n .*)*)", re.M)
_TAIL = 2**19  # bytes


@contextmanager
def recording(settings: Settings, echo: bool = False) -> Iterator[None]:
    """Write logs, events and traces. With `echo`, the operations log goes to stderr too."""
    if _handlers:  # an outer call has done it
        yield
        return
    chosen, log = settings.telemetry, telemetry.log
    with ExitStack() as undo:
        if chosen.tracing_enabled:
            undo.enter_context(_tracing(chosen.otlp_endpoint))
        if broker := settings.celery.broker_url:
            undo.enter_context(feed.shared(broker.get_secret_value()))
        operations = undo.enter_context(_rotating(settings, chosen.op_log_file))
        events = undo.enter_context(_rotating(settings, chosen.ai_log_file))
        _handlers.append(_Handler(operations, events, redactor(settings), echo))
        undo.callback(log.removeHandler, _handlers[0])
        undo.callback(_handlers.clear)
        undo.callback(log.setLevel, log.level)
        undo.callback(telemetry.events.setLevel, telemetry.events.level)
        undo.callback(setattr, log, "propagate", log.propagate)
        log.addHandler(_handlers[0])
        log.setLevel(chosen.level)
        log.propagate = False  # Celery's own handlers would print what we mask
        telemetry.events.setLevel("INFO" if chosen.enabled else "CRITICAL")
        yield


def written_before(settings: Settings, moment: float) -> list[Line]:
    """The last lines of the operations log's file, which outlive the process that wrote them."""
    try:
        with (settings.home / settings.telemetry.op_log_file.expanduser()).open("rb") as file:
            file.seek(max(file.seek(0, 2) - _TAIL, 0))
            text = file.read().decode(errors="replace")
    except OSError:
        return []
    lines = (
        Line(datetime.datetime.fromisoformat(at).timestamp(), level, said, request or None, "")
        for at, level, request, said in _ENTRY.findall(text)
    )
    return [line for line in lines if line.at < moment - 0.0015]  # the file has whole milliseconds


class _Handler(logging.Handler):
    def __init__(
        self,
        operations: Callable[[str], None],
        events: Callable[[str], None],
        redact: Callable[[str], str],
        echo: bool,
    ) -> None:
        super().__init__()
        self._operations, self._events, self._redact, self._echo = operations, events, redact, echo

    def emit(self, record: logging.LogRecord) -> None:
        moment = datetime.datetime.fromtimestamp(record.created, datetime.UTC)
        at, request = moment.isoformat(timespec="milliseconds"), telemetry.request_id() or None
        text = record.getMessage()
        if (fields := getattr(record, "fields", None)) is not None:
            row = {"at": at, "event": text, "request_id": request, **fields}
            self._events(self._redact(json.dumps(row, default=str)))
            return
        text = " ".join(text.encode(errors="replace").decode().split())  # one record, one line
        if record.exc_info and (error := record.exc_info[1]):
            # Without the error's message, which may quote a document.
            frames = "".join(traceback.format_tb(error.__traceback__)).rstrip()
            text += f": {type(error).__name__}\n{frames}"
        text = self._redact(text)
        feed.add(Line(record.created, record.levelname, text, request))
        line = f"{at} {record.levelname:<7} {f'[{request}] ' if request else ''}{text}"
        self._operations(line)
        if self._echo:
            with suppress(OSError):
                print(line, file=sys.stderr, flush=True)


@contextmanager
def _rotating(settings: Settings, file: Path) -> Iterator[Callable[[str], None]]:
    path, opened = settings.home / file.expanduser(), ExitStack()
    disk.tighten(path)

    @cache  # on the first line, as many commands write none
    def writer() -> Callable[[str], None]:
        from loguru import logger

        with suppress(ValueError):
            logger.remove(0)  # loguru's own line on stderr
        sink = logger.add(
            str(path).replace("{", "{{").replace("}", "}}"),
            filter=lambda record: record["extra"].get("file") is path,
            rotation=int(settings.telemetry.rotation_mb * 2**20),
            retention=5,
            watch=True,  # another process may rotate it
            delay=True,
            encoding="utf-8",
            opener=disk.open_private,
            catch=False,
        )
        opened.callback(logger.remove, sink)
        return logger.bind(file=path).opt(raw=True).info

    def write(line: str) -> None:
        with suppress(OSError):  # a full disk must not fail a search
            disk.make_private_folder(path.parent)
            writer()(line + "\n")

    try:
        yield write
    finally:
        with suppress(OSError):
            opened.close()


@contextmanager
def _tracing(endpoint: str) -> Iterator[None]:
    try:
        from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
        from opentelemetry.sdk.resources import Resource
        from opentelemetry.sdk.trace import TracerProvider
        from opentelemetry.sdk.trace.export import BatchSpanProcessor
    except ImportError:
        raise BadSetting("telemetry.tracing_enabled needs the `tracing` extra.") from None
    address = endpoint.rstrip("/").removesuffix("/v1/traces") + "/v1/traces"
    provider = TracerProvider(resource=Resource.create({"service.name": "eagle-rag"}))
    exporter = OTLPSpanExporter(address, timeout=3)
    provider.add_span_processor(BatchSpanProcessor(exporter, schedule_delay_millis=1000))
    telemetry.tracer = provider.get_tracer("eagle_rag")
    try:
        yield
    finally:
        telemetry.tracer = None
        provider.shutdown()
