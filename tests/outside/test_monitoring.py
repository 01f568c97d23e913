"""The dashboard and the alerts, on a real Prometheus that scrapes a server under load."""

import json
import re
import urllib.parse
import urllib.request

import yaml
from conftest import ROOT, free_port, is_listening, wait_for

METRICS_TOKEN = "a-metrics-token-for-tests"


def test_every_query_runs_and_names_only_series_that_exist(serve, run, tmp_path):
    server, port, alerts = serve(TICKSHARD_METRICS_TOKEN=METRICS_TOKEN), free_port(), ROOT / "monitoring/alerts.yml"
    job = {"job_name": "tickshard", "static_configs": [{"targets": [server.admin]}]}
    job |= {"authorization": {"credentials": METRICS_TOKEN}, "scrape_interval": "1s"}
    (tmp_path / "prometheus.yml").write_text(yaml.dump({"scrape_configs": [job], "rule_files": [str(alerts)]}))
    flags = ["--config.file=prometheus.yml", "--storage.tsdb.path=tsdb", f"--web.listen-address=127.0.0.1:{port}"]
    run(["prometheus", *flags])
    assert server.load("lockstep --players 20 --seconds 3 --loss 20 --delay 60").wait() == 0
    wait_for(lambda: is_listening(port))

    def query(expression):
        url = f"http://127.0.0.1:{port}/api/v1/query?{urllib.parse.urlencode({'query': expression})}"
        with urllib.request.urlopen(url) as answer:
            return [float(series["value"][1]) for series in json.load(answer)["data"]["result"]]

    def mean(histogram):
        return query(f"sum({histogram}_sum) / sum({histogram}_count)")[0]

    wait_for(lambda: query('tickshard_results_total{reason="finished"} == 2'))
    assert mean("tickshard_link_loss_ratio") > 0.05
    assert mean("tickshard_link_round_trip_seconds") > 0.1
    assert mean("tickshard_tick_seconds") > 0

    panels = json.loads((ROOT / "monitoring/dashboard.json").read_text())["panels"]
    expressions = [target["expr"] for panel in panels for target in panel["targets"]]
    expressions += [rule["expr"] for rule in yaml.safe_load(alerts.read_text())["groups"][0]["rules"]]
    for expression in expressions:
        expression = expression.replace("$instance", ".+").replace("$__rate_interval", "1m")
        query(expression)
        selectors = re.findall(r"\b(?:(?:tickshard|process)_\w+|up)(?:\{[^}]*\})?", expression)
        assert selectors and all(query(selector) for selector in selectors), expression
