"""`dail.doctor`."""

from dataclasses import asdict, dataclass

from dail_cluster import DEFAULT_LIMIT
from dail_cluster.checkup import examine
from dail_cluster.findings import Finding
from dail_cluster.runner import check_seconds
from dail_core.store.files import Location


@dataclass(frozen=True)
class Diagnosis:
    findings: list[Finding]

    @property
    def failed(self) -> list[Finding]:
        """What stands in a sweep's way."""
        return [finding for finding in self.findings if finding.status == "failed"]

    def to_json(self) -> dict[str, object]:
        return {"ready": not self.failed, "findings": [asdict(finding) for finding in self.findings]}

    def __str__(self) -> str:
        lines, node = [], ""
        for it in self.findings:
            if it.node != node:
                lines += ["", node := it.node]
            lines.append(f"  {it.status:8} {it.subject:14} {it.detail}")
            lines += [f"{'':26}{it.remedy}"] if it.remedy else []
        warnings = sum(it.status == "warning" for it in self.findings)
        verdict = f"{len(self.failed)} fault(s) stand" if self.failed else "Nothing that was examined stands"
        return "\n".join([*lines, "", f"{verdict} in a sweep's way, with {warnings} warning(s)."])


def doctor(
    *, address: str | None = None, store: Location = "results", wait: float | None = None, limit: float = DEFAULT_LIMIT
) -> Diagnosis:
    """Examines each node of the cluster at `address`, or this machine, and the store, which it makes if need be.

    Nodes have `limit` seconds to answer. With `wait`, an autoscaler first gets that many seconds to start a worker's
    node; without, none is started.
    """
    check_seconds(wait=wait or 0, limit=limit)
    return Diagnosis(examine(address, store, wait, limit))
