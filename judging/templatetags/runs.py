from django import template

from judging.runs.summary import report_of

register = template.Library()
register.simple_tag(report_of, name="run_report")
