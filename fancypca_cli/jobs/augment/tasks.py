"""What is done with one source's files in OUT: look at them, write them, or remove them.

Each task takes the source's lines in the journal, and returns them as they should be afterwards.
"""

from typing import NamedTuple

from ...errors import BadFile, FancyPCAError
from ...output import upgrade
from ...output.decision import Action, Decision, Unplanned, decide
from ...output.folder import OutputFolder
from ...output.found import Found
from ...output.history import rows_that_hold
from ...output.log import Log
from ...output.rows import Row, in_order, lines_of, rows_in
from ...workers.batches import stop_if_cancelled
from .plan import Job, Kind
from .recipe import Recipe
from .report import Report
from .shard_files import ShardFiles
from .source_files import LooseFiles, SourceFiles

Item = tuple[Job | SourceFiles, bytes]  # only the parent has the files of indexes and links


class Tasks(NamedTuple):
    out: OutputFolder
    recipe: Recipe
    log: Log
    may_adopt: bool  # files that have no row, since the record may have lost some

    def files_of(self, job: Job | SourceFiles) -> SourceFiles:
        if isinstance(job, SourceFiles):
            return job
        kind = ShardFiles if job.kind is Kind.SHARD else LooseFiles
        return kind(self.out, self.recipe, job)

    def inspect(self, item: Item, report: Report) -> bytes:
        """This writes nothing."""
        files, recorded = self.files_of(item[0]), rows_in(item[1])
        job, rows, decisions = files.job, {}, {}
        if job.outputs and (job.photo or job.kind is Kind.TEXT):
            files.chunks(max(job.outputs))  # so that a bad label stops its photo in time

        is_an_index = job.kind is Kind.INDEX
        for name, (row, found) in rows_that_hold(recorded, self.out).items():
            rows[name] = upgrade.with_checksum(row, found, files.remade, is_an_index=is_an_index)
            decisions[name] = self._decide(files, name, rows[name], found, self.may_adopt)
        for name in job.outputs.keys() - rows.keys():
            if unrecorded := self.out.look(name):
                report.unrecorded.append(name)
            decisions[name] = self._decide(files, name, None, unrecorded, self.may_adopt)

        for name, why in self._unlike_new_copies(job, rows, decisions).items():
            rows[name] = rows[name]._replace(outdated=True)
            decisions[name] = Decision(Action.WRITE, why)
        self._note(job, rows, decisions, report)
        return item[1] if list(rows.values()) == in_order(recorded) else lines_of(rows.values())

    def _decide(
        self, files: SourceFiles, name: str, row: Row | None, found: Found | None, may_adopt: bool
    ) -> Decision:
        job = files.job
        if name not in job.outputs:
            unplanned = Unplanned.LEFT_OUT if job.kind is Kind.LEFT_OUT else Unplanned.STALE
            decision = decide(unplanned, row, found)
        else:
            if found and not row and self.out.is_source(name, job.source):
                may_adopt = False
            decision = decide(files.planned(name, row), row, found, may_adopt=may_adopt)
        if decision.action is Action.FAIL:
            raise BadFile(f"its copy {name} {decision.why}")
        return decision

    def _unlike_new_copies(
        self, job: Job, rows: dict[str, Row], decisions: dict[str, Decision]
    ) -> dict[str, str]:
        new = [name for name, (action, _, _) in decisions.items() if action is Action.WRITE]
        if not new or self.recipe.options.format == "webp":  # it has no grey
            return {}
        staying = [name for name in job.shifted if decisions[name] == Decision(Action.KEEP)]
        if not staying or job.shifted.keys().isdisjoint(new):
            return {}
        unlike = upgrade.unlike_new_copies(self.out, job.source, job.fields, staying)
        for name in list(unlike):
            if not (found := self.out.look(name)) or found.content != rows[name].content:
                del unlike[name]  # it was edited
        return unlike

    def _note(
        self, job: Job, rows: dict[str, Row], decisions: dict[str, Decision], report: Report
    ) -> None:
        stale, due = [], set()
        for name, (action, why, is_an_edit) in decisions.items():
            if is_an_edit:
                report.edited.append(name)
            if name not in job.outputs:
                stale.append(name)
                report.removed += action is Action.REMOVE
            elif action is not Action.KEEP:
                due.add(job.outputs[name])
            if action is Action.CONFLICT:  # it may yet prove to be another source's stale file
                report.conflicts[name] = why
            elif why:
                report.needs_overwrite[job.source] = f"{why}, so {name} would be replaced"

        if stale and job.kind is not Kind.LEFT_OUT:
            report.stale.append(job.source)
            if job.outputs or not self.recipe.options.prune:
                why = _why_stale(job, rows)
                report.needs_overwrite[job.source] = f"{why}, so {stale[-1]} would be removed"
        if up_to_date := sum(copy not in due for copy in job.outputs.values()):
            report.due[job.source] = tuple(due)
            report.up_to_date += up_to_date

    def write(self, item: Item, report: Report) -> bytes:
        """It decides again, since a file may have appeared or changed since the survey."""
        files, rows = self.files_of(item[0]), {row.output: row for row in rows_in(item[1])}
        copies = carried = 0
        for group in files.make(report):
            to_put, to_log = [], []
            for file in group:
                name = file.row.output
                found = self.out.look(name)
                action, why, _ = self._decide(files, name, rows.get(name), found, may_adopt=True)
                if action is Action.CONFLICT:
                    raise in_the_way(self.out, {name: why})
                if action is not Action.KEEP:
                    rows[name] = file.row
                    to_log.append(file.row)
                if action is Action.WRITE and not (found and found.content == file.row.content):
                    to_put.append((file, found is not None))

            stop_if_cancelled()
            self.log.append(logged := lines_of(to_log))
            for file, is_taken in to_put:
                stop_if_cancelled()
                self.out.put(file, files.mode, replace=is_taken)
                copies += file.row.is_shifted
                carried += not file.row.is_shifted
        report.copies += copies
        report.carried += carried
        report.up_to_date += len(files.job.outputs) - copies - carried
        return logged if len(to_log) == len(rows) else lines_of(rows.values())

    def remove(self, item: Item, report: Report) -> bytes:
        """The files that the job does not plan. One that was edited is the user's from now on."""
        files, rows = self.files_of(item[0]), []
        for name, (row, found) in rows_that_hold(rows_in(item[1]), self.out).items():
            stop_if_cancelled()
            if name in files.job.outputs:
                rows.append(row)
            elif self._decide(files, name, row, found, may_adopt=False).is_an_edit:
                report.edited.append(name)
            else:
                self.out.remove(name)
                report.removed += 1
        return lines_of(rows)


def _why_stale(job: Job, rows: dict[str, Row]) -> str:
    if job.kind is Kind.GONE:
        return "no longer exists"
    if job.outputs and rows.keys() >= job.outputs.keys():
        return "gets fewer copies than before"
    return "has another role or name than before"


def in_the_way(out: OutputFolder, conflicts: dict[str, str]) -> FancyPCAError:
    name, more = min(conflicts), ""
    if len(conflicts) > 1:
        more = f" (as are {len(conflicts) - 1:,} more)"
    return FancyPCAError(
        f"{out.path}/{name} is in the way{more}: {conflicts[name]}, or use another -o"
    )
