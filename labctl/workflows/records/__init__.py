"""Records as the jobs that wrote them describe them: lists, tables, exports and reports."""
