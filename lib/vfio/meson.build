vfio_include = include_directories('include')
vfio_needs = [bus_dep, stub_dep, threads_dep]
vfio_dep = declare_dependency(
  include_directories: vfio_include,
  dependencies: vfio_needs,
  link_with: static_library(
    'vfio',
    'client.c',
    'firmware.c',
    'group.c',
    'iommu.c',
    'mmio.c',
    'owner.c',
    'pci.c',
    'window.c',
    include_directories: vfio_include,
    dependencies: vfio_needs,
  ),
)
