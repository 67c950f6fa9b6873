model_control_sources = files(
  'asic.c',
  'control.c',
  'dc8051.c',
  'eprom.c',
  'firmware.c',
  'port.c',
  'qsfp.c',
  'training.c',
)
