"""The report: one self-contained page on what a replay would have saved."""

from tonttu.home.report.page import render_report

__all__ = ["render_report"]
