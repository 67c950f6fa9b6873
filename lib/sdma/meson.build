sdma_include = include_directories('include')
sdma_needs = [chip_dep, stats_dep]
sdma_dep = declare_dependency(
  include_directories: sdma_include,
  dependencies: sdma_needs,
  link_with: static_library(
    'sdma',
    'egress.c',
    'ring.c',
    include_directories: sdma_include,
    dependencies: sdma_needs,
  ),
)
