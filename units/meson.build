unit_directory = 'lib/systemd/system'

# hardening.conf is pasted into each unprivileged service, so that `systemctl cat` shows it all.
unit_values = {
  'libexecdir': get_option('prefix') / get_option('libexecdir') / 'cordon',
  'hardening': import('fs').read('hardening.conf').strip(),
}
foreach daemon : ['brokerd', 'bucketd', 'collectd', 'egressd', 'gatewayd', 'spawnd']
  configure_file(
    input: f'cordon-@daemon@.service.in',
    output: '@BASENAME@',
    configuration: unit_values,
    install_dir: unit_directory,
  )
  install_data(f'cordon-@daemon@.socket', install_dir: unit_directory)
endforeach

install_data('cordon-jobs.slice', 'cordon-jobs-with:size.slice', install_dir: unit_directory)
install_data('cordon-batch.socket', install_dir: unit_directory)
install_data(
  'cordon-bucket.collectd',
  rename: 'cordon-bucket.conf',
  install_dir: unit_directory / 'cordon-collectd.service.d',
)
install_data('59-cordon-scratch.rules', install_dir: 'lib/udev/rules.d')
install_data(
  'cordon-spawnd.apparmor',
  rename: 'cordon-spawnd',
  install_dir: get_option('datadir') / 'cordon/apparmor',
)
foreach package : ['cordon', 'cordon-bucket', 'cordon-gateway']
  install_data(f'@package@.sysusers', rename: f'@package@.conf', install_dir: 'lib/sysusers.d')
  install_data(f'@package@.tmpfiles', rename: f'@package@.conf', install_dir: 'lib/tmpfiles.d')
endforeach
