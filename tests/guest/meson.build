card = shared_module('card', 'qemu/card.c', dependencies: model_dep)

# Each scenario is a script that has one boot to itself. Its files stay in output/NAME.
guest_scenarios = {
  'beside-soft-roce': ['--machine', 'no-iommu'],
  'kernel-driver': [],
}

foreach name, options : guest_scenarios
  test(
    name,
    find_program('run'),
    args: [
      ['--build', meson.project_build_root()],
      ['--output', meson.current_build_dir() / 'output' / name],
      ['--timeout', '1200'],
      options,
      files(name),
    ],
    depends: [card, check_data, check_errors, check_transports, product],
    suite: 'guest',
    is_parallel: false,
    timeout: 1500,
  )
endforeach
