trace_include = include_directories('include')
trace_needs = [base_dep, threads_dep, ibverbs_headers_dep]
trace_dep = declare_dependency(
  include_directories: trace_include,
  dependencies: trace_needs,
  link_with: static_library(
    'trace',
    'events.c',
    'record_file.c',
    'ring.c',
    'schema_write.c',
    'settings.c',
    'tracer.c',
    include_directories: trace_include,
    dependencies: trace_needs,
  ),
)
