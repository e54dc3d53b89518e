"""A site with a staff list, for the tests of `msdgr import`."""

import csv
import json

from tests.support import face

# The ORL person for each id. None of them look alike.
FACES = {"ann": 5, "bob": 39, "cy": 9, "di": 1, "ed": 20}
ANY_NUMBER = ("--max-missing", 100)


class Site:
    def __init__(self, quick_msdgr, rest, folder):
        self.msdgr, self.rest, self.folder = quick_msdgr, rest, folder
        for name, person in FACES.items():
            (folder / f"{name}.png").write_bytes(face(person))

    def run(self, text, *flags, status=0, file="staff.csv", **variables):
        """Import a CSV file with this text, and return the command's result."""
        (self.folder / file).write_text(text, "utf-8")
        return self.msdgr("import", file, *flags, status=status, **variables)

    def sync(self, text, *flags, **options):
        """Sync, and return those parts of the summary that are not empty."""
        facts = json.loads(self.run(text, "--sync", "--json", *flags, **options).stdout)
        return {name: value for name, value in facts.items() if value}

    def reason(self, name):
        """Return what a door says when this person shows another photo of their face."""
        return self.rest.verify(face(FACES[name], 2), name, fmr=0.01)["reason"]

    def field(self, field):
        return {each["subject_id"]: each[field] for each in self.rest.subjects()["subjects"]}

    def suspended(self):
        return {name for name, suspended in self.field("suspended").items() if suspended}

    def refused(self):
        with (self.folder / "msdgr-refused.csv").open(encoding="utf-8-sig", newline="") as file:
            return list(csv.DictReader(file))

    def codes(self):
        return {row["subject_id"]: row["code"] for row in self.refused()}


def listing(*rows, columns=""):
    """Return a CSV file's text. A row is an id, and then the cells of `columns`. Its photo is added."""
    cells = (row.partition(",") for row in rows)
    lines = [f"{name},{name}.png{comma}{more}" for name, comma, more in cells]
    return "\n".join([f"subject_id,image{',' * bool(columns)}{columns}", *lines, ""])
