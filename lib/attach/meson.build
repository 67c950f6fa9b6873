attach_dep = declare_dependency(include_directories: 'include', dependencies: chip_dep)
