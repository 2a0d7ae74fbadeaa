"""Calls as a user writes them. This file is never run: it must satisfy a strict type checker."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Literal, assert_type

import ordeal
from ordeal.compose import Cell, ExploreResult, Process, ReplayResult


def recovery() -> None:
    config = ordeal.ComposeConfig(
        base_url="http://127.0.0.1:8080",
        processes={"api": Process(command=("{python}", "app.py"))},
        services=["api"],
        faults=["kill"],
        requests=[
            ordeal.Request(name="add", method="POST", path="/notes", capture={"id": "json.id"}),
            ordeal.Request(name="get", path="/notes/{id}", check=lambda reply: reply.status < 300),
        ],
    )
    assert_type(ordeal.ComposeConfig.load(Path("ordeal.toml")), ordeal.ComposeConfig)
    result = ordeal.ComposeRunner(config, on_event=lambda event: event.message).run()
    assert_type(result, ExploreResult)
    assert_type(result.status, Literal["passed", "failed", "error"])
    assert_type(result.failure, ordeal.Failure | None)
    assert_type(result.coverage, tuple[Cell, ...])
    assert_type(result.summary(), str)
    assert_type(result.write_report("report.html"), Path)
    assert_type(ordeal.promote(result).id, str)
    ordeal.verify("fnd_compose_0123456789ab").check()

    trace = ordeal.Trace.load("trace.json")
    assert_type(trace.digest(), str)
    assert_type(ordeal.Replayer(trace).replay(attempts=10), ReplayResult)
    assert_type(ordeal.Replayer(trace).shrink(), ordeal.Trace)
    failure = ordeal.Failure(kind="request_error", message="m", action_index=1, action_name="get")
    assert_type(failure.signature, str)
    assert_type(ordeal.load_report("trace.json").summary(), str)


def divergence() -> None:
    def total(price: int, quantity: int) -> int:
        return price * quantity

    outbox: list[str] = []

    def restore(saved: list[str]) -> None:
        outbox[:] = saved

    effects = {"outbox": ordeal.SideEffect(capture=outbox.copy, restore=restore)}
    result = ordeal.diff(
        total, total, rtol=1e-9, examples=[{"price": 1, "quantity": 2}], side_effects=effects
    )
    assert_type(result.witness, ordeal.Witness | None)
    assert_type(result.examples, int)
    if result.status == "divergent" and result.witness:
        assert_type(result.witness.args["price"], object)
    differ = ordeal.DivergenceDiff(max_examples=200)
    differ.functions(total, total).check()
    differ.revisions(
        "shop.pricing", base_ref="main", candidate_ref="HEAD", executor=ThreadPoolExecutor()
    ).check()


def breaker() -> None:
    model = ordeal.BreakerModel(ordeal.BreakerConfig(), ordeal.Traffic())
    run = model.simulate(ordeal.Outage(kind="timeout", start=10, end=35))
    assert_type(run.tripped_at, float | None)
    assert_type(run.rows(), list[dict[str, object]])
    gate = model.gate(drill=ordeal.Outage(kind="http_503"), incident=ordeal.Outage(kind="timeout"))
    assert_type(gate.verdict, Literal["agree", "false_confidence", "false_alarm"])
    assert_type(gate.protected, bool)


def mistakes() -> None:
    """Strict mode reports an ignore that is not needed, so each of these must be caught."""
    ordeal.dif(recovery, recovery)  # type: ignore[attr-defined]
    ordeal.diff(recovery, recovery, max_example=5)  # type: ignore[call-arg]
    ordeal.diff(recovery, recovery, max_examples="5")  # type: ignore[arg-type]
    ordeal.explore().write_report("report", "pdf")  # type: ignore[arg-type]
    ordeal.explore().status = "passed"  # type: ignore[misc]
