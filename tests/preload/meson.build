preload_manners = executable(
  'preload-manners',
  'manners.c',
  dependencies: [cm_ends_dep, threads_dep],
)
test('preload-manners', with_fabric, args: ['hfi1u-run', preload_manners], kwargs: fabric_test)

foreach name : [
  'sysfs_is_at_its_usual_path',
  'unrelated_programs_pay_no_system_call',
  'it_links_only_the_c_library',
]
  test(
    'preload-' + name.replace('_', '-'),
    with_fabric,
    args: [files('programs.sh'), name],
    kwargs: fabric_test,
  )
endforeach
