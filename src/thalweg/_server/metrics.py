"""What Prometheus can scrape. No label holds anything from a request."""

from collections.abc import Iterator

from prometheus_client import CollectorRegistry, Counter, Histogram, Metric, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector

from thalweg._server.served import ModelFile

_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10)


class Metrics(Collector):
    def __init__(self, file: ModelFile) -> None:
        self._file = file
        self.registry = registry = CollectorRegistry()
        self.requests = Counter("thalweg_requests", "Requests to /predict.", ["status"], registry=registry)
        self.seconds = Histogram(
            "thalweg_request_seconds", "Time to answer /predict.", buckets=_SECONDS, registry=registry
        )
        self.rows = Counter("thalweg_rows", "Rows answered.", registry=registry)
        self.empty = Counter("thalweg_empty_predictions", "Rows left without a label.", registry=registry)
        ProcessCollector(registry=registry)
        registry.register(self)

    def collect(self) -> Iterator[Metric]:
        reloads = CounterMetricFamily(
            "thalweg_reloads", "New versions of the model file.", labels=["outcome"]
        )
        reloads.add_metric(["loaded"], self._file.reloads)
        reloads.add_metric(["refused"], self._file.failures)
        yield reloads
        if drift := self._file.current.drift:
            counts, findings = drift.read()
            labels = ["column", "kind"]
            rows = CounterMetricFamily("thalweg_drift_rows", "Rows with a gap or an odd cell.", labels=labels)
            found = GaugeMetricFamily("thalweg_drift", "1 for each drift in the recent rows.", labels=labels)
            for key, count in counts.items():
                rows.add_metric(key, count)
            for key in sorted(findings):
                found.add_metric(key, 1)
            yield from (rows, found)
