from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.response import Response

from jobs.models import Job, Status
from jobs.progress import JobProgress, progress_of
from jobs.runner import cancel_job, resume_job
from tenancy.access import Access
from tenancy.api import PAGING, Page, ProjectAPIView
from tenancy.roles import Permission
from tenancy.views import project_view


def _job(access: Access, pk: int) -> Job:
    job = get_object_or_404(Job.objects, pk=pk)
    job.project = access.project
    return job


@project_view(Permission.READ, post=Permission.MANAGE)
def progress(request: HttpRequest, access: Access, job: int) -> HttpResponse:
    """The progress widget, which polls itself and reloads its page when the job stops."""
    found = _job(access, job)
    if request.method == "POST":
        (resume_job if "resume" in request.POST else cancel_job)(found)
    response = render(request, "jobs/progress.html", {"job": found, "access": access})
    if found.status != Status.RUNNING or request.method == "POST":
        response["HX-Refresh"] = "true"
    return response


class JobList(ProjectAPIView):
    permissions = {"GET": Permission.READ}

    @extend_schema(operation_id="jobs_list", parameters=PAGING, responses=Page[JobProgress])
    def get(self, request: Request) -> Response:
        """Background work, newest first."""
        jobs = Job.objects.select_related("project__organisation")
        return self.page(jobs, lambda found: [progress_of(job) for job in found], newest_first=True)


class JobDetail(ProjectAPIView):
    permissions = {"GET": Permission.READ}

    @extend_schema(responses=JobProgress)
    def get(self, request: Request, job: int) -> Response:
        """How far a piece of background work has come."""
        return Response(progress_of(_job(self.access, job)))


class JobCancel(ProjectAPIView):
    permissions = {"POST": Permission.MANAGE}

    @extend_schema(request=None, responses=JobProgress)
    def post(self, request: Request, job: int) -> Response:
        """Stop after the step in hand. What is done stays done."""
        cancel_job(found := _job(self.access, job))
        return Response(progress_of(found))


class JobResume(ProjectAPIView):
    permissions = {"POST": Permission.MANAGE}

    @extend_schema(request=None, responses=JobProgress)
    def post(self, request: Request, job: int) -> Response:
        """Continue paused or failed work, or have work that waits out a failure try now."""
        resume_job(found := _job(self.access, job))
        return Response(progress_of(found))
