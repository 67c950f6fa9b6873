test(
  'debian-packages',
  with_fabric,
  args: files('debian.sh'),
  suite: 'slow',
  kwargs: fabric_test + {'timeout': 900},
)
