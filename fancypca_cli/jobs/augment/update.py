"""Bring OUT in line with the plan: first a survey, which may refuse, and then the changes."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import chain

from ...dataset.tree.paths import folded, folder_of, is_a_picture, join, with_parents
from ...errors import BadFile, Failure, FancyPCAError
from ...output.history import rows_that_hold
from ...output.journal import Journal
from ...output.rows import lines_of
from ...shards import shard_suffix
from ...workers.batches import Workers
from .index_files import ForeseenIndexFiles, IndexFiles, LinkFiles
from .plan import Job, Kind, Plan, check_names
from .report import Report
from .source_files import SourceFiles
from .tasks import Item, Tasks, in_the_way

Task = Callable[[Item, Report], bytes]

_HAS_NO_ROW = (
    "it has no row, and does not fit these options; finish the interrupted run with its own "
    "options, move or delete the file"
)


class Update:
    def __init__(self, plan: Plan, journal: Journal, tasks: Tasks) -> None:
        self.plan, self.journal, self.tasks, self._out = plan, journal, tasks, journal.out
        self.leftovers = list(plan.leftover_jobs(journal.places))
        self.found, self.done = Report(), Report()
        self.failed: set[str] = set()  # sources, and the photos of failed labels
        self._blocking: list[Job] = []  # whose stale files hold a name that another source needs
        self._unfinished: list[Job] = []

    def survey(self, workers: Workers) -> None:
        """Find what there is to do, or why it must not be done. This writes nothing."""
        plan, found = self.plan, self.found
        check_names(plan, self._out.ignores_case)
        if self.journal.folder_is_new:  # then only the labels need reading
            jobs, total = plan.label_jobs(), len(plan.labels) + len(plan.documents)
        else:
            sources = [*plan.sources(), *(job.source for job in self.leftovers)]
            self._out.check_folders(self._folders_of(sources))
            jobs = chain(plan.picture_jobs(), plan.label_jobs(), self.leftovers)
            total = len(sources) - len(plan.indexes) - len(plan.links)
        for files in chain(self._indexes(ForeseenIndexFiles), self._links()):
            with suppress(BadFile):  # it fails by name when its turn comes
                self._run_here(self.tasks.inspect, files, found)
        found.up_to_date = 0  # for those, that shows only once the other files are written
        for job, error in self._run(workers, "checking", self.tasks.inspect, jobs, total, found):
            self._fail(job, error)
            holding = rows_that_hold(self.journal.rows(job.source), self._out)
            self.journal.record(job.source, lines_of(row for row, _ in holding.values()))

        if conflicts := self._conflicts():
            raise in_the_way(self._out, conflicts)
        if found.needs_overwrite and not plan.options.overwrite:
            raise _needs_overwrite(found.needs_overwrite, plan)

    def _folders_of(self, sources: list[str]) -> set[str]:
        mirrored = set(map(folder_of, sources))
        folders = {join(side, folder) for folder in mirrored for side in self.plan.sides}
        folders.update(folder_of(index.path) for index in self.plan.indexes)
        return with_parents(folders | self.journal.folders)

    def _conflicts(self) -> dict[str, str]:
        """A file that one source has no row for may be a stale file of another, and then goes."""
        conflicts = dict(self.found.conflicts)
        wanted = {folded(name): name for name in self.found.unrecorded}
        edited, ignores_case = set(self.found.edited), self._out.ignores_case()
        for job in self.stale_jobs() if wanted else ():
            for name in {row.output for row in self.journal.rows(job.source)} - job.outputs.keys():
                other = wanted.get(folded(name))
                if other and name not in edited and (name == other or ignores_case):
                    conflicts.pop(other, None)
                    self._blocking.append(job)

        return conflicts | dict.fromkeys(self._orphans(), _HAS_NO_ROW)

    def _orphans(self) -> list[str]:
        """Pictures whose rows were lost cannot be removed, and may be on a split's wrong side."""
        journal = self.journal
        is_suspect = journal.may_lack_rows and (self.found.unrecorded or journal.had_other_settings)
        if self.plan.options.shard or not is_suspect:
            return []
        known = {name for job in self.plan.jobs() for name in job.outputs}
        known.update(row.output for source in journal.places for row in journal.rows(source))
        unknown = (name for name in self._out.files() if name not in known)
        return [name for name in unknown if is_a_picture(name) or shard_suffix(name)]

    def pending(self, jobs: Iterable[Job]) -> Iterator[Job]:
        for job in jobs:
            copies = self.found.due.get(job.source)
            if job.source not in self.failed and copies != ():
                yield job.only(copies) if copies else job

    def stale_jobs(self) -> Iterator[Job]:
        """A source that failed, or whose photo did, keeps what it has."""
        stale = set(self.found.stale)
        for job in chain(self.plan.jobs(), self.leftovers) if stale else ():
            if job.source in stale and self.failed.isdisjoint([job.source, job.photo]):
                yield job

    def write_files(self, workers: Workers) -> None:
        """Labels follow the photos that worked."""
        plan = self.plan
        if self._blocking:
            self._remove(workers, {job.source: job for job in self._blocking}.values())
            self.journal.save()  # or after a kill, two sources would have a row for one name
        self._write(workers, "augmenting", plan.picture_jobs)
        self._write(workers, "labelling", lambda: plan.label_jobs(self.failed))
        self._remove(workers, self.stale_jobs())

    def _write(self, workers: Workers, stage: str, jobs: Callable[[], Iterator[Job]]) -> None:
        if total := sum(1 for _ in self.pending(jobs())):
            self.journal.begin()
            if self.plan.dataset.is_sharded and not self.plan.options.shard:
                self._out.remove_temporary_files()  # a killed worker leaves gigabytes
            pending = self.pending(jobs())
            for job, error in self._run(
                workers, stage, self.tasks.write, pending, total, self.done
            ):
                self._fail(job, error)
                self._unfinished.append(job)

    def _remove(self, workers: Workers, jobs: Iterable[Job]) -> None:
        if jobs := list(jobs):
            self.journal.begin()
            remove = self.tasks.remove
            for job, error in self._run(workers, "removing", remove, jobs, len(jobs), self.done):
                self._fail(job, error)

    def finish(self) -> None:
        """For when the workers have stopped. Indexes list what is then in OUT."""
        self._take_back_unfinished()
        for files in self._indexes(IndexFiles):
            self._update_here(files)
        if not self.plan.options.shard:  # another share may be about to write there
            failed = [name for job in self._unfinished for name in job.outputs]
            if failed or self.journal.has_changed:
                self._out.remove_if_empty(
                    with_parents({*map(folder_of, failed), *self.journal.folders})
                )
        for link in self._links():
            self._update_here(link.without_dead_links())

    def _take_back_unfinished(self) -> None:
        """A source that failed half-way keeps only earlier files; its photo, those with a label."""
        jobs = {job.source for job in self._unfinished if any(map(self._out.look, job.outputs))}
        logged: dict[str, bytes] = defaultdict(bytes)
        for source, lines in self.journal.logged(jobs) if jobs else ():
            logged[source] += lines
        for source, lines in logged.items():
            before = {row.output: 0 for row in self.journal.rows(source)}
            self.journal.record(source, self.journal.lines(source) + lines)
            self._run_here(self.tasks.remove, Job(source, Kind.DROPPED, before), Report())
        for label in (job.source for job in self._unfinished if job.photo in self.failed):
            copies = {row.copy for row in self.journal.rows(label)}
            for photo in self.plan.dataset.labels[label]:
                kept = {row.output: 0 for row in self.journal.rows(photo) if row.copy in copies}
                self._run_here(self.tasks.remove, Job(photo, Kind.DROPPED, kept), Report())

    def _update_here(self, files: SourceFiles) -> None:
        found, source = Report(), files.job.source
        try:
            self._run_here(self.tasks.inspect, files, found)
            if found.needs_overwrite and not self.plan.options.overwrite and not found.stale:
                raise _needs_overwrite(found.needs_overwrite, self.plan)
            self.done.up_to_date += found.up_to_date
            if found.stale:
                self.journal.begin()
                self._run_here(self.tasks.remove, files, self.done)
            if files.job.outputs and source not in found.due:
                self.journal.begin()
                self._run_here(self.tasks.write, files, self.done)
        except BadFile as error:
            self._fail(files.job, error)
            self.journal.begin()  # an earlier index may name files that are gone now
            self._run_here(self.tasks.remove, Job(source, Kind.DROPPED, {}), Report())

    def _indexes(self, kind: type[IndexFiles]) -> Iterator[IndexFiles]:
        for index in self.plan.indexes:
            if index.is_in_source or not self.failed.issuperset(self.plan.to_shift):
                yield kind(self.plan, self.journal, self.tasks.recipe, index)

    def _links(self) -> Iterator[LinkFiles]:
        return (LinkFiles(self.plan, self.journal, self.tasks.recipe, n) for n in self.plan.links)

    def _run(
        self,
        workers: Workers,
        stage: str,
        task: Task,
        jobs: Iterable[Job],
        total: int,
        report: Report,
    ) -> Iterator[tuple[Job, BadFile]]:
        """Record the rows that come back, and yield the failures."""
        items = ((job, self.journal.lines(job.source)) for job in jobs)
        for (job, lines), result in workers.map(
            task, items, stage=stage, total=total, notes=report
        ):
            if isinstance(result, BadFile):
                yield job, result
            elif result != lines:
                self.journal.record(job.source, result)

    def _run_here(self, task: Task, work: Job | SourceFiles, report: Report) -> None:
        source = self.tasks.files_of(work).job.source
        self.journal.record(source, task((work, self.journal.lines(source)), report))

    def _fail(self, job: Job, error: BadFile) -> None:
        cause = str(error)
        if job.photo and any(job.outputs.values()):
            self.failed.update(self.plan.dataset.labels[job.source])
            cause += f"; so {job.photo} is left out too"
        self.done.failures.append(Failure(job.source, cause))
        self.failed.add(job.source)


def _needs_overwrite(reasons: dict[str, str], plan: Plan) -> FancyPCAError:
    message = f"{min(reasons)} {reasons[min(reasons)]}"
    if len(reasons) > 1:
        message += f" (and so for {len(reasons) - 1:,} more sources)"
    advice = (
        "run without --shard and with --overwrite" if plan.options.shard else "pass --overwrite"
    )
    return FancyPCAError(f"{message}; {advice}, or use another -o")
