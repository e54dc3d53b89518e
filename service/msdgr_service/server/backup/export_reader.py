"""Reads an export for a restore. The whole file is checked when it is opened."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import takewhile
from typing import IO

from msdgr.errors import SetupError
from msdgr.matching.template import Template
from msdgr.packs.pack import PackCalibration
from msdgr_service.domain.profiles import Profile
from msdgr_service.server.backup import what_an_export_holds as records
from msdgr_service.server.backup.export_file import read_records
from msdgr_service.store.audit.trail import Entry
from msdgr_service.store.database.times import to_microseconds
from msdgr_service.store.galleries.blocks import BlockState
from msdgr_service.store.galleries.records import Notes


@dataclass(frozen=True, repr=False)
class TemplateCopy:
    id: int
    notes: Notes
    template: Template
    image: bytes | None


@dataclass(frozen=True, repr=False)
class SubjectCopy:
    """A subject as the export has them."""

    gallery: records.GalleryStart
    id: int
    profile: Profile
    changed_at: int
    templates: list[TemplateCopy] = field(default_factory=list)
    learnt: list[tuple[records.LearntTemplate, Template]] = field(default_factory=list)


class Contents:
    """Keeps an export's small records in memory. Subjects and audit entries are read again when needed."""

    def __init__(self, file: IO[bytes], passphrase: str) -> None:
        self._file, self._passphrase = file, passphrase
        self.erased: set[int] = set()
        self.subject_ids: set[int] = set()
        self.lapsed: list[records.Lapsed] = []
        self.blocks: list[BlockState] = []
        self.keys: list[records.ApiKey] = []
        self.calibrations: dict[str, list[PackCalibration]] = defaultdict(list)  # by pack id, oldest first
        self.networks: dict[str, str] = {}
        self.galleries: list[records.GalleryStart] = []
        self.pseudonym_keys: list[bytes] = []
        self.last_seen = records.LastSeen(keys={}, cameras=[])
        self.header: records.Header | None = None
        self.suspended_by_admin: list[records.SubjectAccess] = []
        self._has_snapshots = False
        self._last_audited = 0
        self._last_changes: dict[str, BlockState] = {}  # by pseudonym: the latest enrolment or erasure
        self._erased_people: set[str] = set()
        self._imported_at: dict[str, int] = {}  # by pseudonym: the earliest change by a list so far
        try:
            for item in self._items():
                self._note(item)
        except ValueError:
            raise SetupError(
                "The export has a record that is invalid, or that this version of msdgr cannot read. "
                "Nothing was restored."
            ) from None
        # Release 0.1.0 blocked no ids, so only its audit trail tells whom a list must not bring back.
        without_block = self._erased_people - {each.pseudonym for each in self.blocks}
        self.blocks += [self._last_changes[each] for each in sorted(without_block)]

    def _note(self, item: records.AnyRecord | SubjectCopy) -> None:
        match item:
            case records.Header():
                self.header = item
            case records.SubjectAccess() if item.pseudonym:
                self.suspended_by_admin.append(item)
            case records.Erased():
                self.erased.update(item.ids)
            case records.Lapsed():
                self.lapsed.append(item)
            case records.Block():
                self.blocks.append(item.state)
            case records.ApiKey():
                self.keys.append(item)
            case records.ExportedCalibration():
                self.calibrations[item.pack_id].append(item.scoring)
                if item.network:
                    self.networks[item.pack_id] = item.network
            case records.GalleryStart():
                self.galleries.append(item)
            case SubjectCopy():
                self.subject_ids.add(item.id)
            case records.PseudonymKey():
                self.pseudonym_keys.append(item.key)
            case records.LastSeen():
                self.last_seen = item
            case records.KeptSnapshot():
                self._has_snapshots = True
            case records.AuditEntry():
                # An export is audited just before it is written, so its newest entry has its time.
                self._last_audited = max(self._last_audited, to_microseconds(item.entry.time))
                self._note_erasure_or_enrolment(item.entry)

    def _note_erasure_or_enrolment(self, entry: Entry) -> None:
        """The entries come newest first. An enrolment lifts a block, unless a list made it."""
        if not (entry.subject and entry.outcome == "done"):
            return
        name, time, erases = (
            entry.subject.pseudonym,
            to_microseconds(entry.time),
            entry.action == "erase_person",
        )
        if entry.action == "import_subject":  # This follows a list's enrolment within a second.
            self._imported_at[name] = time
        elif erases or (entry.action == "enroll" and abs(self._imported_at.get(name, 0) - time) > 10**6):
            state = BlockState(pseudonym=name, blocked=erases, changed_at=time)
            self._last_changes.setdefault(name, state)
            if erases:
                self._erased_people.add(name)

    @property
    def is_erasures_file(self) -> bool:
        return not (self._last_audited or self.galleries)

    @property
    def written_at(self) -> int | None:
        """The file's time. An erasures file of version 1 or 2 does not tell."""
        return self.header.written_at if self.header else self._last_audited or None

    def access_states(self) -> Iterator[records.SubjectAccess]:
        start = takewhile(lambda record: not isinstance(record, records.PseudonymKey), self._records())
        return (record for record in start if isinstance(record, records.SubjectAccess))

    def changed_at(self, record: records.GalleryStart | records.SubjectStart) -> int:
        """Return when the record last changed. If an old export does not say, return the export's time."""
        return self._last_audited if record.changed_at is None else record.changed_at

    def subjects(self) -> Iterator[SubjectCopy]:
        for item in self._items():
            if isinstance(item, SubjectCopy):
                yield item
            elif isinstance(item, records.AuditEntry):
                return

    def audit_entries(self) -> Iterator[Entry]:
        return (record.entry for record in self._records() if isinstance(record, records.AuditEntry))

    def snapshots(self) -> Iterator[records.KeptSnapshot]:
        if self._has_snapshots:
            yield from (record for record in self._records() if isinstance(record, records.KeptSnapshot))

    def _records(self) -> Iterator[records.AnyRecord]:
        self._file.seek(0)
        return map(records.RECORDS.validate_json, read_records(self._file, self._passphrase))

    def _items(self) -> Iterator[records.AnyRecord | SubjectCopy]:
        """Yield the records, with each subject and their templates joined into one item."""
        gallery: records.GalleryStart | None = None
        subject: SubjectCopy | None = None
        for record in self._records():
            if isinstance(record, records.StoredTemplate | records.LearntTemplate):
                template = Template.from_bytes(record.template)
                if subject is None or subject.gallery.packs.get(record.notes.modality) != template.pack_id:
                    raise ValueError("a template must follow a subject, and have the gallery's pack")
                if isinstance(record, records.LearntTemplate):
                    subject.learnt.append((record, template))
                else:
                    subject.templates.append(TemplateCopy(record.id, record.notes, template, record.image))
                continue
            if subject:
                yield subject
            gallery, subject = record if isinstance(record, records.GalleryStart) else gallery, None
            if not isinstance(record, records.SubjectStart):
                yield record
            elif gallery is None:
                raise ValueError("a subject must follow a gallery")
            else:
                subject = SubjectCopy(gallery, record.id, record.profile, self.changed_at(record))
        if subject:
            yield subject
