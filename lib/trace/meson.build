trace_include = include_directories('include')
trace_needs = [base_dep, threads_dep, wire_dep]
trace_dep = declare_dependency(
  include_directories: trace_include,
  dependencies: trace_needs,
  link_with: static_library(
    'trace',
    'cursor.c',
    'events.c',
    'packet.c',
    'print.c',
    'reader.c',
    'record_file.c',
    'record_set.c',
    'retention.c',
    'ring.c',
    'schema_read.c',
    'schema_write.c',
    'settings.c',
    'text.c',
    'tracer.c',
    include_directories: trace_include,
    dependencies: trace_needs,
  ),
)
