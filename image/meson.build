image_tool_directory = get_option('libexecdir') / 'cordon'
install_data('cordon-image', install_dir: image_tool_directory, install_mode: 'rwxr-xr-x')
install_subdir('cordon_image', install_dir: image_tool_directory, exclude_directories: '__pycache__')
install_subdir(
  '../policy/images',
  install_dir: get_option('datadir') / 'cordon/recipes',
  strip_directory: true,
)
