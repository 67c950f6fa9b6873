model_dep = declare_dependency(include_directories: 'include', dependencies: [bus_dep, wire_dep])
