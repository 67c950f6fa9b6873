shared_module('card', 'qemu/card.c', dependencies: model_dep)

foreach name : ['kernel-driver']
  test(
    name,
    find_program('run'),
    args: ['--build', meson.project_build_root(), files(name)],
    suite: 'guest',
    is_parallel: false,
    timeout: 900,
  )
endforeach
