"""What a restore changed."""

from collections import Counter
from dataclasses import dataclass, field


@dataclass
class Report:
    """Counts what was `restored`, `present` or `erased`, and describes each change to what was there."""

    subjects: Counter[str] = field(default_factory=Counter)
    templates: Counter[str] = field(default_factory=Counter)
    galleries_restored: int = 0
    keys_restored: int = 0
    changes: dict[str, Counter[str]] = field(default_factory=dict, repr=False)

    def note(self, name: str, change: str) -> None:
        self.changes.setdefault(name, Counter())[change] += 1

    def note_subject(self, gallery: str, subject_id: str, change: str) -> None:
        self.note(f"The subject {subject_id!r} in {gallery}", change)

    def lines(self) -> list[str]:
        """Return the report as text for the operator. It has subject ids, so it must not be logged."""
        subjects, templates = self.subjects, self.templates
        return [
            f"Subjects: {subjects['restored']} restored, {subjects['present']} present, "
            f"{subjects['erased']} erased.",
            f"Templates: {templates['restored']} restored, {templates['erased']} erased. "
            f"Galleries: {self.galleries_restored} restored. Keys: {self.keys_restored} restored.",
            *(f"{name}: {_listed(changes)}." for name, changes in self.changes.items()),
        ]


def _listed(changes: Counter[str]) -> str:
    return "; ".join(
        change if count == 1 else f"{change} ({count} times)" for change, count in changes.items()
    )
