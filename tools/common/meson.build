common_include = include_directories('include')
common_dep = declare_dependency(
  include_directories: common_include,
  dependencies: base_dep,
  link_with: static_library(
    'common',
    'command.c',
    include_directories: common_include,
    dependencies: base_dep,
  ),
)
