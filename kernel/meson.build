# Kbuild builds the module. This is for the programs that talk to it.
stub_dep = declare_dependency(include_directories: '.')
