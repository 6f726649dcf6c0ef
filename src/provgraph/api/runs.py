"""The methods of a space that take and list jobs and their runs."""

from provgraph.api.access import Access
from provgraph.api.frames import Listing
from provgraph.lineage import jobs
from provgraph.model.job_summaries import JobSummary


class Runs(Access):
    def jobs(self) -> list[JobSummary]:
        with self._reading() as snapshot:
            return Listing(JobSummary, (jobs.as_it_stands(job, self._store, snapshot) for job in jobs.jobs(snapshot)))
